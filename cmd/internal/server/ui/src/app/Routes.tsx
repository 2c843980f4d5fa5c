import { FlowPage } from "../flow/FlowPage.tsx";
import { FlowsPage } from "../flow/FlowsPage.tsx";
import { LogPage } from "../log/LogPage.tsx";
import { AlertsPage } from "../pages/AlertsPage.tsx";
import { AuditPage } from "../pages/AuditPage.tsx";
import { PoolsPage } from "../pages/PoolsPage.tsx";
import { RunsPage } from "../pages/RunsPage.tsx";
import { UsersPage } from "../pages/UsersPage.tsx";
import { QuestionsPage } from "../questions/QuestionsPage.tsx";
import { RunPage } from "../run/RunPage.tsx";
import { useUrl } from "./router.ts";

/** Renders the page that the URL names. */
export function Routes() {
  const { pathname, searchParams } = useUrl();
  const [, encodedRunId, logSuffix] = /^\/runs\/([^/]+)(\/log)?$/.exec(pathname) ?? [];
  if (encodedRunId) {
    const runId = decodeURIComponent(encodedRunId);
    return logSuffix ? <LogPage key={runId} runId={runId} /> : <RunPage key={runId} runId={runId} />;
  }
  const flowName = searchParams.get("name") ?? "";
  switch (pathname) {
    case "/":
      return <FlowsPage />;
    case "/flow":
      return <FlowPage key={flowName} name={flowName} />;
    case "/runs":
      return <RunsPage />;
    case "/questions":
      return <QuestionsPage />;
    case "/pools":
      return <PoolsPage />;
    case "/alerts":
      return <AlertsPage />;
    case "/audit":
      return <AuditPage />;
    case "/users":
      return <UsersPage />;
    default:
      return <h1 class="card empty">There is no such page.</h1>;
  }
}

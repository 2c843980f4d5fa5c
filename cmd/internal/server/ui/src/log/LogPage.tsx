import { getRunPath } from "../api/paths.ts";
import type { Run, StepDetail } from "../api/types.ts";
import { useResource } from "../api/useResource.ts";
import { useUrl } from "../app/router.ts";
import { Loaded } from "../components/Loaded.tsx";
import { StatusBadge } from "../components/StatusBadge.tsx";
import { isActive } from "../format/status.ts";
import { useTitle } from "../hooks/useTitle.ts";
import { LogViewer } from "./LogViewer.tsx";

/** Shows the log of a run, or of the step that the URL names, in the full window. */
export function LogPage({ runId }: { runId: string }) {
  const step = useUrl().searchParams.get("step") ?? "";
  const path = step ? getRunPath(runId, "/step", { step, files: "false" }) : getRunPath(runId, "", { steps: "false" });
  const resource = useResource<Run | StepDetail>(path);
  useTitle(`Log of ${step || runId}`);
  return (
    <Loaded resource={resource}>
      {(subject) => (
        <>
          <div class="row">
            <h1>Log of {"flow" in subject ? subject.flow : step}</h1>
            <StatusBadge status={subject.status} />
            <span class="grow" />
            <a class="link" href={getRunPath(runId, "", { step })}>
              Run {runId}
            </a>
          </div>
          <div class="card padded log-page">
            <LogViewer
              key={step}
              runId={runId}
              step={step}
              attemptCount={"flow" in subject ? 0 : (subject.attempts ?? 0)}
              isActive={isActive(subject.status)}
            />
          </div>
        </>
      )}
    </Loaded>
  );
}

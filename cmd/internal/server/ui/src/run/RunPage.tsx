import { getRunPath } from "../api/paths.ts";
import type { RunGraph } from "../api/types.ts";
import { useResource } from "../api/useResource.ts";
import { useUrl } from "../app/router.ts";
import { Loaded } from "../components/Loaded.tsx";
import { useTitle } from "../hooks/useTitle.ts";
import { QuestionList } from "../questions/QuestionList.tsx";
import { Activity } from "./Activity.tsx";
import { RunHeader } from "./RunHeader.tsx";
import { RunSteps } from "./RunSteps.tsx";
import { RunSummary } from "./RunSummary.tsx";

const INTERVAL_MS = 1000;

export function RunPage({ runId }: { runId: string }) {
  const parent = useUrl().searchParams.get("parent");
  const resource = useResource<RunGraph>(getRunPath(runId, "/graph", { parent }), {
    intervalMs: INTERVAL_MS,
    keepPrevious: true,
  });
  const run = resource.data?.run;
  useTitle(run ? `${run.flow}: ${run.status}` : runId);
  return (
    <>
      <Loaded resource={resource}>
        {(graph) => (
          <>
            <RunHeader graph={graph} />
            <RunSummary graph={graph} />
            <QuestionList runId={runId} intervalMs={INTERVAL_MS} />
            <RunSteps graph={graph} />
            <Activity runId={runId} />
          </>
        )}
      </Loaded>
      {!run && parent && resource.error && (
        <a class="link" href={getRunPath(runId)}>
          Show all steps
        </a>
      )}
    </>
  );
}

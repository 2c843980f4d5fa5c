import { buildPath, getFlowPath } from "../api/paths.ts";
import type { Grid } from "../api/types.ts";
import { useResource } from "../api/useResource.ts";
import { Loaded } from "../components/Loaded.tsx";
import { Section } from "../components/Section.tsx";
import { RunGrid } from "./RunGrid.tsx";

const RUN_COUNT = 30;

export function FlowHistory({ flowName }: { flowName: string }) {
  const resource = useResource<Grid>(getFlowPath(flowName, "/grid", { limit: RUN_COUNT }), { intervalMs: 3000 });
  return (
    <Section
      title="Recent runs"
      tools={
        <a class="link" href={buildPath("/runs", { flow: flowName })}>
          All runs
        </a>
      }
    >
      <Loaded resource={resource}>
        {(grid) => (grid.runs.length > 0 ? <RunGrid grid={grid} /> : <p class="empty">This flow has not run yet.</p>)}
      </Loaded>
    </Section>
  );
}

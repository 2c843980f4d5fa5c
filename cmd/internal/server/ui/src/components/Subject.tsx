import { getFlowPath, getRunPath } from "../api/paths.ts";
import { Name } from "./Name.tsx";

/** Links to a run, or without runId to a flow. */
export function Subject({ flow, runId }: { flow?: string; runId?: string }) {
  if (!flow && !runId) return null;
  return (
    <a href={runId ? getRunPath(runId) : getFlowPath(flow ?? "")}>
      {flow && <Name name={flow} />}
      {runId && <code class="muted block">{runId}</code>}
    </a>
  );
}

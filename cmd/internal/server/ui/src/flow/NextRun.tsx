import type { Flow } from "../api/types.ts";
import { StatusBadge } from "../components/StatusBadge.tsx";
import { Time } from "../components/Time.tsx";

/** Shows when flow starts next, or why it does not. */
export function NextRun({ flow }: { flow: Flow }) {
  if (flow.paused_since) return <StatusBadge status="blocked" label="paused" />;
  if (flow.next_run) return <Time time={flow.next_run} />;
  if (flow.error) return <StatusBadge status="failed" label={flow.schedule ? "suspended" : "broken"} />;
  if (flow.triggers?.length) return <span>On an event</span>;
  return <small class="muted block">{flow.schedule ? "No further slot" : "No schedule"}</small>;
}

import { formatValue } from "../api/json.ts";
import type { Run } from "../api/types.ts";

const TRIGGER_LABELS: Record<string, string> = {
  command: "Command line",
  api: "UI or API",
  schedule: "Schedule",
  backfill: "Backfill",
  subflow: "Another run",
  flow: "Flow trigger",
  file: "File trigger",
  webhook: "Webhook",
  poll: "Poll trigger",
};

/** Describes who or what started run. */
export function formatOrigin(run: Run): string {
  const trigger = run.trigger && (TRIGGER_LABELS[run.trigger] ?? run.trigger);
  return [run.actor, trigger].filter(Boolean).join(" · ");
}

export function formatParams(run: Run): string {
  return Object.entries(run.params ?? {})
    .map(([name, value]) => `${name}=${formatValue(value)}`)
    .join("  ");
}

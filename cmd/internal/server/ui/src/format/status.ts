import type { Interval, Status, StatusCounts, StepBrief } from "../api/types.ts";
import { formatDuration } from "./time.ts";

/** All statuses, the most urgent first. */
export const STATUSES: Status[] = [
  "failed",
  "running",
  "waiting",
  "interrupted",
  "queued",
  "blocked",
  "cancelled",
  "pending",
  "success",
  "skipped",
];

export function isActive(status: Status): boolean {
  return status === "running" || status === "waiting" || status === "queued";
}

/** Returns the non-zero counts, the most urgent status first. */
export function listCounts(counts: StatusCounts): [Status, number][] {
  return STATUSES.flatMap((status) => (counts[status] ? [[status, counts[status]]] : []));
}

/** Formats how long a step took or has taken so far. It returns "" if that is unknown. */
export function formatElapsed({ status, started, ended }: Interval & { status?: Status }, nowMs: number): string {
  if (!started || !(ended || (status && isActive(status)))) return "";
  return formatDuration((ended ? Date.parse(ended) : nowMs) - Date.parse(started));
}

/** Returns the name of step relative to scope, the name of the step whose children are displayed. */
export function getShortName(step: StepBrief, scope: string): string {
  return scope && step.name.startsWith(scope + "/") ? step.name.slice(scope.length + 1) : step.name;
}

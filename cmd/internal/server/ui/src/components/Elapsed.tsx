import type { Interval, Status } from "../api/types.ts";
import { formatElapsed, isActive } from "../format/status.ts";
import { useNow } from "../hooks/useNow.ts";

/** Shows the duration of a run or a step, and updates it while that is active. */
export function Elapsed({ interval }: { interval: Interval & { status: Status } }) {
  const nowMs = useNow(isActive(interval.status) ? 1000 : null);
  return <>{formatElapsed(interval, nowMs)}</>;
}

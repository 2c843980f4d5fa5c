import { formatRelativeTime, formatShortTime } from "../format/time.ts";
import { useNow } from "../hooks/useNow.ts";

/** Shows a time in the browser's time zone, followed by its distance from now. */
export function Time({ time }: { time: string }) {
  const nowMs = useNow(15_000);
  return (
    <time dateTime={time}>
      <span>{formatShortTime(time, nowMs)}</span> <span class="muted">{formatRelativeTime(time, nowMs)}</span>
    </time>
  );
}

const SECOND_MS = 1000;
const MINUTE_MS = 60 * SECOND_MS;
const HOUR_MS = 60 * MINUTE_MS;
const DAY_MS = 24 * HOUR_MS;

const relativeFormat = new Intl.RelativeTimeFormat("en", { numeric: "auto" });

// The zone name tells apart the two occurrences of an hour at the end of daylight-saving time.
const minuteOptions = {
  month: "short",
  day: "numeric",
  hour: "numeric",
  minute: "2-digit",
  timeZoneName: "short",
} as const;
const shortFormat = new Intl.DateTimeFormat(undefined, { ...minuteOptions, weekday: "short" });
const shortFormatWithYear = new Intl.DateTimeFormat(undefined, { ...minuteOptions, year: "numeric" });
const fullFormat = new Intl.DateTimeFormat(undefined, { ...minuteOptions, year: "numeric", second: "2-digit" });

export function formatDuration(durationMs: number): string {
  const seconds = Math.floor(durationMs / SECOND_MS);
  if (durationMs < SECOND_MS) return `${Math.max(Math.floor(durationMs), 0)} ms`;
  if (durationMs < MINUTE_MS) return `${(Math.floor(durationMs / 100) / 10).toFixed(1)} s`;
  if (durationMs < HOUR_MS) return `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
  return `${Math.floor(seconds / 3600)} h ${Math.floor(seconds / 60) % 60} min`;
}

/** Formats time to the second, in the browser's time zone. */
export function formatFullTime(time: string): string {
  return fullFormat.format(new Date(time));
}

/** Formats time to the minute, in the browser's time zone. It omits the current year. */
export function formatShortTime(time: string, nowMs: number): string {
  const date = new Date(time);
  return (date.getFullYear() === new Date(nowMs).getFullYear() ? shortFormat : shortFormatWithYear).format(date);
}

/** Returns the local calendar date of timeMs as a number of days. */
function getDayNumber(timeMs: number): number {
  const date = new Date(timeMs);
  return Date.UTC(date.getFullYear(), date.getMonth(), date.getDate()) / DAY_MS;
}

/** Formats the distance from nowMs to time. Days are calendar days, so "tomorrow" is always the next date. */
export function formatRelativeTime(time: string, nowMs: number): string {
  const timeMs = Date.parse(time);
  const offsetMs = timeMs - nowMs;
  const distanceMs = Math.abs(offsetMs);
  if (distanceMs < MINUTE_MS) return offsetMs > 0 ? "within a minute" : "just now";
  if (distanceMs < HOUR_MS) return relativeFormat.format(Math.trunc(offsetMs / MINUTE_MS), "minute");
  if (distanceMs < DAY_MS) return relativeFormat.format(Math.trunc(offsetMs / HOUR_MS), "hour");
  return relativeFormat.format(getDayNumber(timeMs) - getDayNumber(nowMs), "day");
}

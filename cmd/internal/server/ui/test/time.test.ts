import assert from "node:assert/strict";
import process from "node:process";
import { test } from "node:test";

// The module creates its formatters when it loads, so the zone is set first.
process.env.TZ = "America/New_York";
const { formatDuration, formatRelativeTime } = await import("../src/format/time.ts");

test("a relative time counts calendar days", () => {
  const cases = [
    ["2027-01-08T20:00-05:00", "2027-01-10T00:00-05:00", "in 2 days"],
    ["2027-01-08T01:00-05:00", "2027-01-09T23:00-05:00", "tomorrow"],
    ["2027-01-10T00:30-05:00", "2027-01-08T23:00-05:00", "2 days ago"],
    ["2027-01-08T23:00-05:00", "2027-01-09T01:00-05:00", "in 2 hours"],
    ["2027-01-08T23:00:00-05:00", "2027-01-08T22:59:30-05:00", "just now"],
    // March 14 has 23 hours, and November 7 has 25.
    ["2027-03-13T23:30-05:00", "2027-03-15T00:30-04:00", "in 2 days"],
    ["2027-11-07T00:10-04:00", "2027-11-07T23:50-05:00", "today"],
    ["2027-11-07T01:30-04:00", "2027-11-07T01:30-05:00", "in 1 hour"],
  ];
  for (const [now, time, expected] of cases) assert.equal(formatRelativeTime(time, Date.parse(now)), expected, time);
});

test("a duration is never rounded up to the next unit", () => {
  const formatted = [-5, 999.9, 59_999, 60_000, 3_599_999, 3_660_000].map(formatDuration);
  assert.deepEqual(formatted, ["0 ms", "999 ms", "59.9 s", "1 min 0 s", "59 min 59 s", "1 h 1 min"]);
});

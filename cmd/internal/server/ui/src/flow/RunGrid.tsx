import { useLayoutEffect, useRef } from "preact/hooks";
import { getRunPath } from "../api/paths.ts";
import type { Grid, GridCell, Run } from "../api/types.ts";
import { StatusIcon } from "../components/StatusIcon.tsx";
import { formatNumber } from "../format/number.ts";
import { isActive, listCounts } from "../format/status.ts";
import { formatDuration, formatFullTime, formatShortTime } from "../format/time.ts";

function DurationBar({ run, maxDurationMs }: { run: Run; maxDurationMs: number }) {
  const label = `${formatFullTime(run.started)}: ${run.status}, ${formatDuration(run.duration_ms)}`;
  return (
    <a class={`duration-bar ${run.status}`} href={getRunPath(run.id)} title={label} aria-label={label}>
      <span style={{ height: `${100 * Math.min(run.duration_ms / maxDurationMs, 1)}%` }} />
    </a>
  );
}

function Cell({ run, cell }: { run: Run; cell: GridCell }) {
  const counts = listCounts(cell.counts).map(([status, count]) => `${formatNumber(count)} ${status}`);
  const title = `${cell.step ? cell.status : counts.join(", ")}, ${formatDuration(cell.duration_ms)}`;
  // The bar above each column is the keyboard's link to the run.
  return (
    <a class={`cell ${cell.status}`} href={getRunPath(run.id, "", { step: cell.step })} title={title} tabIndex={-1}>
      <StatusIcon status={cell.status} />
    </a>
  );
}

/** A table with a column per run, oldest first, and a row per step. Its header is a bar chart of the durations. */
export function RunGrid({ grid }: { grid: Grid }) {
  const runs = grid.runs.toReversed();
  // A run that waits for days would flatten all other bars, so an active run sets the scale only if none has ended.
  const endedRuns = runs.filter((run) => !isActive(run.status));
  const maxDurationMs = Math.max(1, ...(endedRuns.length > 0 ? endedRuns : runs).map((run) => run.duration_ms));
  const [first = "", last = ""] = [runs[0], runs.at(-1)].map((run) => run && formatShortTime(run.started, Date.now()));
  const scroller = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => scroller.current?.scrollTo({ left: scroller.current.scrollWidth }), []);

  return (
    <div class="padded stack">
      <div class="run-grid" ref={scroller}>
        <table>
          <thead>
            <tr>
              <th scope="row">
                <div class="duration-axis">
                  <span>{formatDuration(maxDurationMs)}</span>
                  <span>Duration</span>
                  <span>0</span>
                </div>
              </th>
              {runs.map((run) => (
                <th key={run.id} scope="col">
                  <DurationBar run={run} maxDurationMs={maxDurationMs} />
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {grid.rows.map(({ key, label, cells }) => (
              <tr key={key}>
                <th scope="row" title={label}>
                  <span class="clip">{label}</span>
                </th>
                {runs.map((run, index) => {
                  const cell = cells.at(-1 - index);
                  return <td key={run.id}>{cell && <Cell run={run} cell={cell} />}</td>;
                })}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      <small class="muted">{first === last ? first : `Oldest first, from ${first} to ${last}`}</small>
    </div>
  );
}

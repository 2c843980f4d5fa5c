import type { Flow } from "../api/types.ts";
import { ErrorNote } from "../components/ErrorNote.tsx";
import { Fact, Facts } from "../components/Facts.tsx";
import { formatNumber } from "../format/number.ts";
import { formatFullTime } from "../format/time.ts";
import { NextRun } from "./NextRun.tsx";

/** The description, schedule and triggers of a flow, and its errors. */
export function FlowSummary({ flow }: { flow: Flow }) {
  const { missed, triggers = [] } = flow;
  return (
    <div class="stack">
      {flow.description && <p class="muted">{flow.description}</p>}
      <Facts>
        <Fact name="File">
          <code>{flow.file.split("/").at(-1)}</code>
        </Fact>
        <Fact name="Schedule">
          {flow.schedule && (
            <>
              <code>{flow.schedule}</code> {flow.timezone}
            </>
          )}
        </Fact>
        <Fact name="Next run">
          <NextRun flow={flow} />
        </Fact>
        <Fact name="Paused since">{flow.paused_since && formatFullTime(flow.paused_since)}</Fact>
        <Fact name="Missed slots">
          {missed && `${formatNumber(missed.count)}, the last ${formatFullTime(missed.last)}`}
        </Fact>
        <Fact name="Overlap">{flow.overlap}</Fact>
        {triggers.map(({ kind, description }, index) => (
          <Fact key={index} name={`Trigger: ${kind}`}>
            {description}
          </Fact>
        ))}
        <Fact name="Queued events">{flow.queued_events && formatNumber(flow.queued_events)}</Fact>
      </Facts>
      <ErrorNote error={flow.error} />
      <ErrorNote error={flow.event_error} />
      {triggers.map(({ description, error }, index) => (
        <ErrorNote key={index} error={error && `${description}: ${error}`} />
      ))}
    </div>
  );
}

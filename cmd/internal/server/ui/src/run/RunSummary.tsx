import { formatValue } from "../api/json.ts";
import { getRunPath } from "../api/paths.ts";
import type { RunGraph } from "../api/types.ts";
import { Elapsed } from "../components/Elapsed.tsx";
import { ErrorNote } from "../components/ErrorNote.tsx";
import { Fact, Facts } from "../components/Facts.tsx";
import { formatOrigin } from "../format/run.ts";
import { isActive, listCounts } from "../format/status.ts";
import { formatDuration, formatFullTime } from "../format/time.ts";
import { AskAgainNote } from "./AskAgainNote.tsx";
import { DiffNote } from "./DiffNote.tsx";
import { canRerun } from "./resume.ts";
import { StepActions } from "./StepActions.tsx";

/** The facts and parameters of a run, its progress, and why it stopped. */
export function RunSummary({ graph: { run, counts, notice, unconfirmed, first_failure } }: { graph: RunGraph }) {
  return (
    <div class="stack">
      <Facts>
        <Fact name="Run">
          <code>{run.id}</code>
        </Fact>
        <Fact name="Started">{formatFullTime(run.started)}</Fact>
        <Fact name={isActive(run.status) ? "So far" : "Took"}>
          <span class="duration">
            {isActive(run.status) ? <Elapsed interval={run} /> : formatDuration(run.duration_ms)}
          </span>
        </Fact>
        <Fact name="Deadline">{run.deadline && formatFullTime(run.deadline)}</Fact>
        <Fact name="Started by">
          {run.parent_run ? (
            <a class="link" href={getRunPath(run.parent_run)}>
              {run.parent_run}
            </a>
          ) : (
            formatOrigin(run)
          )}
        </Fact>
        <Fact name="Event">{run.event && <code>{run.event.key}</code>}</Fact>
        {Object.entries(run.params ?? {}).map(([name, value]) => (
          <Fact key={name} name={name}>
            <code>{formatValue(value) || '""'}</code>
          </Fact>
        ))}
      </Facts>
      <div class="meter" aria-hidden="true">
        {listCounts(counts)
          .toReversed()
          .map(([status, count]) => (
            <span key={status} class={status} style={{ flexGrow: count }} />
          ))}
      </div>
      {run.status === "skipped" ? <p class="note">{run.error}</p> : <ErrorNote error={run.error.split("\n")[0]} />}
      {run.status === "failed" && <DiffNote run={run} />}
      {notice && <p class="note waiting">{notice}</p>}
      {run.status === "interrupted" && (
        <p class="note interrupted">The process exited before the run ended. Resume continues from where it stopped.</p>
      )}
      {run.status === "failed" && first_failure && !unconfirmed && (
        <AskAgainNote runId={run.id} failedStep={first_failure} />
      )}
      {unconfirmed && canRerun(run) && (
        <div class="note waiting row next-action">
          <p class="grow">
            <strong>{unconfirmed}</strong> must not run twice, and has already started. Check what it did, then run it
            again or mark it as done.
          </p>
          <StepActions runId={run.id} stepName={unconfirmed} canRerunStep canMarkDone />
        </div>
      )}
    </div>
  );
}

import { post } from "../api/client.ts";
import { getFlowPath, getRunPath } from "../api/paths.ts";
import type { RunGraph } from "../api/types.ts";
import { useHasRole } from "../app/session.ts";
import { ConfirmButton } from "../components/ConfirmButton.tsx";
import { DialogButton } from "../components/DialogButton.tsx";
import { ErrorNote } from "../components/ErrorNote.tsx";
import { StatusBadge } from "../components/StatusBadge.tsx";
import { isActive } from "../format/status.ts";
import { useMutation } from "../hooks/useMutation.ts";
import { canRerun, resumeRun } from "./resume.ts";
import { RunPauseButton } from "./RunPauseButton.tsx";
import { SignalDialog } from "./SignalDialog.tsx";

/** The title of a run's page, with the controls for the whole run. */
export function RunHeader({ graph: { run, counts, unconfirmed } }: { graph: RunGraph }) {
  const isOperator = useHasRole("operator");
  const { isPending, error, execute } = useMutation();
  const isUnfinished = isActive(run.status) || run.status === "interrupted";
  // A resume would stop at an unconfirmed step again. RunSummary offers the two ways to continue.
  const canResume = ["failed", "cancelled", "interrupted"].includes(run.status) && !unconfirmed;
  const canRerunFailures = canRerun(run) && Boolean(counts.failed) && !unconfirmed;

  return (
    <>
      <div class="row">
        <h1>
          <a href={getFlowPath(run.flow)}>{run.flow}</a>
        </h1>
        <span id="status" role="status">
          <StatusBadge status={run.status} />
        </span>
        {run.paused && <StatusBadge status="blocked" label="paused" />}
        <span class="grow" />
        <div class="row">
          <a class="button" href={getRunPath(run.id, "/log")}>
            Log
          </a>
          {isOperator && isActive(run.status) && <RunPauseButton run={run} />}
          {isOperator && isUnfinished && (
            <>
              <DialogButton label="Signal">{(close) => <SignalDialog runId={run.id} onClose={close} />}</DialogButton>
              <ConfirmButton
                label="Cancel"
                title="Cancel this run?"
                submitLabel="Cancel the run"
                sendRequest={() => post(getRunPath(run.id, "/cancel"))}
              >
                Running steps are stopped. Undo and cleanup steps still run.
              </ConfirmButton>
            </>
          )}
          {isOperator && canRerunFailures && (
            <ConfirmButton
              label="Rerun failures"
              title="Rerun the failed steps?"
              submitLabel="Rerun"
              sendRequest={() => resumeRun(run.id, { rerun_failed: true })}
            >
              Every failed step runs again, including those that are allowed to fail, followed by the steps that depend
              on them.
            </ConfirmButton>
          )}
          {isOperator && canResume && (
            <button class="primary" aria-disabled={isPending} onClick={() => execute(() => resumeRun(run.id))}>
              Resume
            </button>
          )}
        </div>
      </div>
      {canResume && <ErrorNote error={error} />}
    </>
  );
}

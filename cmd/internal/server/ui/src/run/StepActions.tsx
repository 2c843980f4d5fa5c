import { useHasRole } from "../app/session.ts";
import { ConfirmButton } from "../components/ConfirmButton.tsx";
import { resumeRun } from "./resume.ts";

interface Props {
  runId: string;
  stepName: string;
  canRerunStep: boolean;
  canMarkDone: boolean;
}

/** The buttons that resume a run at one step. */
export function StepActions({ runId, stepName, canRerunStep, canMarkDone }: Props) {
  if (!useHasRole("operator") || !(canRerunStep || canMarkDone)) return null;
  return (
    <div class="row">
      {canRerunStep && (
        <ConfirmButton
          label="Rerun from here"
          title={`Rerun from ${stepName}?`}
          submitLabel="Rerun"
          sendRequest={() => resumeRun(runId, { rerun: [stepName] })}
        >
          This step runs again, even if it is marked once, followed by the steps that depend on it. A question is asked
          again.
        </ConfirmButton>
      )}
      {canMarkDone && (
        <ConfirmButton
          label="Mark done"
          title={`Mark ${stepName} as done?`}
          submitLabel="Mark done and resume"
          sendRequest={() => resumeRun(runId, { mark_done: [stepName] })}
        >
          The step counts as a success without running, and the run continues.
        </ConfirmButton>
      )}
    </div>
  );
}

import { getRunPath } from "../api/paths.ts";
import type { StepPage } from "../api/types.ts";
import { useResource } from "../api/useResource.ts";
import { useHasRole } from "../app/session.ts";
import { ConfirmButton } from "../components/ConfirmButton.tsx";
import { resumeRun } from "./resume.ts";

const MAX_CHILDREN = 20;

/** Offers to repeat the question inside a failed step, such as a rejected approval. A plain resume keeps its answer. */
export function AskAgainNote({ runId, failedStep }: { runId: string; failedStep: string }) {
  const isOperator = useHasRole("operator");
  const path = getRunPath(runId, "/steps", { parent: failedStep, status: "success", limit: MAX_CHILDREN });
  const children = useResource<StepPage>(path, { intervalMs: 10_000 }).data?.steps;
  if (!isOperator || !children?.some((step) => step.action === "wait_for")) return null;
  return (
    <div class="note waiting row next-action">
      <p class="grow">
        <strong>{failedStep}</strong> failed after its question was answered. Resume would keep that answer.
      </p>
      <ConfirmButton
        label="Ask again"
        isPrimary
        title="Ask the question again?"
        submitLabel="Ask again"
        sendRequest={() => resumeRun(runId, { rerun: [failedStep] })}
      >
        The run continues from {failedStep}, which waits for a new answer.
      </ConfirmButton>
    </div>
  );
}

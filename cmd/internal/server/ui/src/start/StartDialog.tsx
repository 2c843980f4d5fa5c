import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { ApiError, post } from "../api/client.ts";
import { getRunPath } from "../api/paths.ts";
import type { FormParam } from "../api/types.ts";
import { navigate } from "../app/router.ts";
import { Dialog } from "../components/Dialog.tsx";
import { useMutation } from "../hooks/useMutation.ts";
import { getDisplayedValues, listChangedFields } from "./formValues.ts";
import { ParamField } from "./ParamField.tsx";
import { createRunId } from "./runId.ts";
import { useFlowForm } from "./useFlowForm.ts";

interface StartRequest {
  flow: string;
  id: string;
  text_params: Record<string, string>;
}

/** Returns the cause of error without quoted source code, and the parameter that it concerns. */
function describeError(error: Error | undefined): { message?: string; param?: string } {
  return { message: error?.message, ...(error instanceof ApiError && error.body) };
}

export function StartDialog({ flowName, onClose }: { flowName: string; onClose: () => void }) {
  const { form, error: formError, edits, explicitValues, isCurrent, setField, evaluateNow } = useFlowForm(flowName);
  const { isPending, error, execute } = useMutation();
  // A request that may have started a run. It is repeated unchanged, so that its ID prevents a second run.
  const [unconfirmedRequest, setUnconfirmedRequest] = useState<StartRequest>();
  const [submittedEdits, setSubmittedEdits] = useState<typeof edits>();
  const fields = useRef<HTMLDivElement>(null);

  /** Builds the request from the displayed values. It throws if the user must review the form first. */
  async function buildRequest(): Promise<StartRequest> {
    const evaluated = form?.complete && isCurrent ? form : await evaluateNow();
    const changedNames = listChangedFields(form ?? { params: [], complete: false }, evaluated, explicitValues);
    const invalidNames = evaluated.params.filter((param) => param.error).map((param) => param.name);
    if (invalidNames.length > 0) throw new Error(`Check ${invalidNames.join(", ")}.`);
    if (!evaluated.complete) throw new Error(evaluated.error ?? "Fill in the required fields.");
    if (changedNames.length > 0)
      throw new Error(`Review ${changedNames.join(", ")}, which just changed, and start again.`);
    return {
      flow: flowName,
      id: createRunId(),
      text_params: Object.fromEntries(getDisplayedValues(evaluated, explicitValues)),
    };
  }

  async function startRun() {
    setSubmittedEdits(edits);
    const startRequest = unconfirmedRequest ?? (await buildRequest());
    setUnconfirmedRequest(startRequest);
    try {
      await post("/runs?steps=false", startRequest);
    } catch (startError) {
      const isRejected = startError instanceof ApiError && startError.status < 500;
      if (isRejected && !unconfirmedRequest) setUnconfirmedRequest(undefined);
      throw startError;
    }
    navigate(getRunPath(startRequest.id));
  }

  const isLoaded = form !== undefined;
  useLayoutEffect(() => {
    const selector = error ? "[aria-invalid=true]" : "[name]";
    if (isLoaded && !isPending) fields.current?.querySelector<HTMLElement>(selector)?.focus();
  }, [isLoaded, isPending, error]);

  const submitError = describeError(submittedEdits === edits ? error : undefined);
  function getFieldError({ name, error: paramError }: FormParam) {
    if (submitError.param === name) return submitError.message;
    return submittedEdits || edits.has(name) ? paramError : undefined;
  }

  return (
    <Dialog
      title={`Start ${flowName}`}
      submitLabel={unconfirmedRequest && !isPending ? "Retry" : "Start run"}
      isPending={isPending}
      error={submitError.message ?? describeError(formError).message ?? form?.error}
      onSubmit={() => execute(startRun)}
      onClose={onClose}
    >
      <div class="stack" ref={fields} aria-busy={!isCurrent}>
        {!form && !formError && <p class="muted loading">Loading…</p>}
        {form?.params.length === 0 && <p class="muted">This flow has no parameters.</p>}
        {form?.params.map((param) => (
          <ParamField
            key={param.name}
            param={param}
            editedText={edits.get(param.name)}
            error={getFieldError(param)}
            isLocked={isPending || unconfirmedRequest !== undefined}
            onInput={(text) => setField(param.name, text)}
          />
        ))}
      </div>
      {unconfirmedRequest && !isPending && (
        <p class="note waiting">
          The run <code>{unconfirmedRequest.id}</code> may have started. Retry opens it if so, and never starts a second
          run.
        </p>
      )}
    </Dialog>
  );
}

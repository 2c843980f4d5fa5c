import { useCallback, useEffect, useRef, useState } from "preact/hooks";
import { request, toError } from "../api/client.ts";
import type { Form } from "../api/types.ts";
import { useDebounced } from "../hooks/useDebounced.ts";
import { getExplicitValues, type TextValues } from "./formValues.ts";

/**
 * Holds the user's edits, and has the server evaluate the flow with them, because the set of parameters and their
 * defaults can depend on other parameters.
 */
export function useFlowForm(flowName: string) {
  const [edits, setEdits] = useState<TextValues>(new Map());
  const [result, setResult] = useState<{ form?: Form; requestBody?: string; error?: Error }>({});
  const latestRequestBody = useRef<string | undefined>(undefined);

  const explicitValues = getExplicitValues(result.form, edits);
  const requestBody = JSON.stringify({ flow: flowName, text_params: Object.fromEntries(explicitValues) });
  const debouncedBody = useDebounced(requestBody);
  const requestCount = useRef(0);

  const evaluate = useCallback(async (body: string): Promise<Form> => {
    const requestNumber = ++requestCount.current;
    latestRequestBody.current = body;
    try {
      const form = await request<Form>("POST", "/flow/form", { body });
      if (requestNumber === requestCount.current) setResult({ form, requestBody: body });
      return form;
    } catch (error) {
      if (requestNumber === requestCount.current) setResult((previous) => ({ ...previous, error: toError(error) }));
      throw error;
    }
  }, []);

  useEffect(() => {
    // evaluate stores the error in result.
    if (debouncedBody !== latestRequestBody.current) evaluate(debouncedBody).catch(() => undefined);
  }, [debouncedBody, evaluate]);

  return {
    form: result.form,
    error: result.error,
    edits,
    explicitValues,
    /** True if form reflects all edits. */
    isCurrent: result.requestBody === requestBody,
    setField: (name: string, text: string) => setEdits((previous) => new Map(previous).set(name, text)),
    evaluateNow: () => evaluate(requestBody),
  };
}

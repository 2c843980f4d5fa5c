import { useRef, useState } from "preact/hooks";
import { toError } from "../api/client.ts";
import { refreshResources } from "../api/useResource.ts";

export interface Mutation {
  isPending: boolean;
  error: Error | undefined;
  /** Calls action, unless an earlier one is pending, and then reloads the page's data. */
  execute: (action: () => Promise<unknown>) => void;
}

/** Tracks a request that changes something on the server. */
export function useMutation(): Mutation {
  const [state, setState] = useState<{ isPending: boolean; error?: Error }>({ isPending: false });
  // State is updated asynchronously, so it cannot exclude a second call from the same double click.
  const isLocked = useRef(false);

  async function executeOnce(action: () => Promise<unknown>) {
    if (isLocked.current) return;
    isLocked.current = true;
    setState({ isPending: true });
    try {
      await action();
      setState({ isPending: false });
    } catch (error) {
      setState({ isPending: false, error: toError(error) });
    }
    isLocked.current = false;
    refreshResources();
  }

  return { isPending: state.isPending, error: state.error, execute: (action) => void executeOnce(action) };
}

import { disconnectedCount } from "../api/useResource.ts";
import { useStore } from "../hooks/store.ts";

export function ConnectionBanner() {
  if (useStore(disconnectedCount) === 0) return null;
  return (
    <p id="offline" class="note failed" role="alert">
      The server is not responding, so this page may be out of date. Retrying…
    </p>
  );
}

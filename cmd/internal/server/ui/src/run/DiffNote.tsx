import { buildPath } from "../api/paths.ts";
import type { Run } from "../api/types.ts";
import { useResource } from "../api/useResource.ts";

/** Shows the command that compares a failed run with the last success before it, if there is one. */
export function DiffNote({ run }: { run: Run }) {
  const path = buildPath("/runs", { flow: run.flow, status: "success", before: run.id, limit: 1 });
  const successes = useResource<Run[]>(path, { intervalMs: 60_000 }).data;
  if (!successes?.length) return null;
  return (
    <p class="note">
      To see what changed since the last success: <code>ruflo diff {run.id}</code>
    </p>
  );
}

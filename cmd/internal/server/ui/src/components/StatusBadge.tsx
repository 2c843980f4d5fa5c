import type { Status } from "../api/types.ts";
import { StatusIcon } from "./StatusIcon.tsx";

/** The label defaults to the name of the status. */
export function StatusBadge({ status, label }: { status: Status; label?: string }) {
  return (
    <span class={`badge ${status}`}>
      <StatusIcon status={status} isDecorative />
      {label ?? status}
    </span>
  );
}

import type { Status } from "../api/types.ts";

const RING = "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2";

// Each status has its own shape, so that none is distinguished by colour alone.
const PATHS: Record<Status, string> = {
  failed: "M4 4l8 8M12 4l-8 8",
  running: "M8 2a6 6 0 1 1-6 6",
  waiting: RING + "M8 5v3l2 1.5",
  interrupted: "M9 2 4 9h4l-1 5 5-7H8z",
  queued: "M3 4.5h10M3 8h10M3 11.5h6",
  blocked: RING + "M4 12l8-8",
  cancelled: "M4 4h8v8H4z",
  pending: "M8 4a4 4 0 1 0 0 8 4 4 0 0 0 0-8",
  success: "M3 8.5l3.5 3.5L13 4.5",
  skipped: "M3.5 4l4 4-4 4M8.5 4l4 4-4 4",
};

/** With isDecorative, the icon is hidden from screen readers, because adjacent text names the status. */
export function StatusIcon({ status, isDecorative }: { status: Status; isDecorative?: boolean }) {
  return (
    <svg class={`icon ${status}`} viewBox="0 0 16 16" role="img" aria-label={status} aria-hidden={isDecorative}>
      <path d={PATHS[status]} />
    </svg>
  );
}

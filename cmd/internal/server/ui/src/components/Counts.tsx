import type { StatusCounts } from "../api/types.ts";
import { formatCompactNumber, formatNumber } from "../format/number.ts";
import { listCounts } from "../format/status.ts";
import { StatusIcon } from "./StatusIcon.tsx";

/** Shows the number of steps per status. With isCompact, it omits the names and abbreviates large numbers. */
export function Counts({ counts, isCompact }: { counts: StatusCounts; isCompact?: boolean }) {
  return (
    <span class="counts">
      {listCounts(counts).map(([status, count]) => (
        <span key={status} title={`${formatNumber(count)} ${status}`}>
          <StatusIcon status={status} isDecorative={!isCompact} />
          {isCompact ? formatCompactNumber(count) : `${formatNumber(count)} ${status}`}
        </span>
      ))}
    </span>
  );
}

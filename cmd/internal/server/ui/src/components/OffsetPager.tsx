import { formatNumber } from "../format/number.ts";

interface Props {
  offset: number;
  pageSize: number;
  total: number;
  onChange: (offset: number) => void;
}

/** States which part of a list is shown and moves to other parts. It renders nothing if the list fits on a page. */
export function OffsetPager({ offset, pageSize, total, onChange }: Props) {
  if (offset === 0 && total <= pageSize) return null;
  const end = Math.min(offset + pageSize, total);
  return (
    <div class="row pager">
      <small class="muted grow">
        {formatNumber(Math.min(offset + 1, total))}–{formatNumber(end)} of {formatNumber(total)}
      </small>
      <button disabled={offset === 0} onClick={() => onChange(offset - pageSize)}>
        Previous
      </button>
      <button disabled={end === total} onClick={() => onChange(offset + pageSize)}>
        Next
      </button>
    </div>
  );
}

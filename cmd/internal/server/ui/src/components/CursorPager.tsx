import { getPathWith, useUrl } from "../app/router.ts";

export const PAGE_SIZE = 25;

/** Links to other pages of a list that is sorted newest first. Request PAGE_SIZE + 1 rows, to detect a next page. */
export function CursorPager({ rows }: { rows: { id: string }[] }) {
  const isFirstPage = !useUrl().searchParams.has("before");
  const hasNextPage = rows.length > PAGE_SIZE;
  if (isFirstPage && !hasNextPage) return null;
  return (
    <nav class="row" aria-label="Pagination">
      {!isFirstPage && (
        <a class="link" href={getPathWith({ before: null })}>
          ← Newest
        </a>
      )}
      <span class="grow" />
      {hasNextPage && (
        <a class="link" href={getPathWith({ before: rows[PAGE_SIZE - 1]?.id })}>
          Older →
        </a>
      )}
    </nav>
  );
}

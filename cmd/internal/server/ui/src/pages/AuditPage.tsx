import { buildPath } from "../api/paths.ts";
import type { AuditEntry } from "../api/types.ts";
import { useResource } from "../api/useResource.ts";
import { getPathWith, replaceUrl, useUrl } from "../app/router.ts";
import { AuditTable } from "../components/AuditTable.tsx";
import { CursorPager, PAGE_SIZE } from "../components/CursorPager.tsx";
import { FlowFilter } from "../components/FlowFilter.tsx";
import { Loaded } from "../components/Loaded.tsx";
import { SearchInput } from "../components/SearchInput.tsx";
import { useDebounced } from "../hooks/useDebounced.ts";
import { useTitle } from "../hooks/useTitle.ts";

export function AuditPage() {
  useTitle("Audit log");
  const { flow, run, actor = "", before } = Object.fromEntries(useUrl().searchParams);
  const query = { flow, run, actor: useDebounced(actor), before, limit: PAGE_SIZE + 1 };
  const resource = useResource<AuditEntry[]>(buildPath("/audit", query));
  return (
    <>
      <div class="row">
        <h1 class="grow">{run ? `Audit log of ${run}` : "Audit log"}</h1>
        <SearchInput
          label="Actor"
          value={actor}
          onInput={(text) => replaceUrl(getPathWith({ actor: text, before: null }))}
        />
        <FlowFilter />
      </div>
      <Loaded resource={resource}>
        {(entries) => (
          <>
            <div class="card">
              <AuditTable entries={entries.slice(0, PAGE_SIZE)} />
            </div>
            <CursorPager rows={entries} />
          </>
        )}
      </Loaded>
    </>
  );
}

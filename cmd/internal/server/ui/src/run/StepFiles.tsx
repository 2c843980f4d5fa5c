import { useState } from "preact/hooks";
import { getRunPath } from "../api/paths.ts";
import type { FilePage } from "../api/types.ts";
import { useResource } from "../api/useResource.ts";
import { Loaded } from "../components/Loaded.tsx";
import { OffsetPager } from "../components/OffsetPager.tsx";
import { SearchInput } from "../components/SearchInput.tsx";
import { formatCount } from "../format/number.ts";

const PAGE_SIZE = 20;

export function StepFiles({ runId, stepName, fileCount }: { runId: string; stepName: string; fileCount: number }) {
  const [query, setQuery] = useState({ search: "", offset: 0 });
  const path = getRunPath(runId, "/files", { step: stepName, ...query, limit: PAGE_SIZE });
  const resource = useResource<FilePage>(path, { intervalMs: 60_000, keepPrevious: true });
  return (
    <>
      <h3>Files</h3>
      {fileCount > PAGE_SIZE && (
        <SearchInput label="Find a file" value={query.search} onInput={(search) => setQuery({ search, offset: 0 })} />
      )}
      <Loaded resource={resource}>
        {({ files, total }) => (
          <div class="files">
            {total === 0 && <p class="muted">No file matches.</p>}
            {files.map((file) => (
              <p key={file.url} class="row">
                <a class="link grow block" href={file.url} download>
                  {file.name}
                </a>
                <small class="muted">{formatCount(file.size, "byte")}</small>
              </p>
            ))}
            <OffsetPager
              offset={query.offset}
              pageSize={PAGE_SIZE}
              total={total}
              onChange={(offset) => setQuery({ ...query, offset })}
            />
          </div>
        )}
      </Loaded>
    </>
  );
}

import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { buildPath, type Query } from "../api/paths.ts";
import type { StepBrief, StepPage } from "../api/types.ts";
import { useResource } from "../api/useResource.ts";
import { Loaded } from "../components/Loaded.tsx";

const ROW_HEIGHT = 32;

/** The offset of the loaded rows is a multiple of this. It exceeds the number of rows that fit on a screen. */
const CHUNK_SIZE = 60;

interface Props {
  /** The API path and query of the list. To change them, render a StepList with another key. */
  path: string;
  query: Query;
  renderHeader?: (page: StepPage) => ComponentChildren;
  children: (step: StepBrief, page: StepPage) => ComponentChildren;
}

/** A virtualized list of any number of steps. It loads and renders only the rows around the scroll position. */
export function StepList({ path, query, renderHeader, children }: Props) {
  const [offset, setOffset] = useState(0);
  const resource = useResource<StepPage>(buildPath(path, { ...query, offset, limit: 3 * CHUNK_SIZE }), {
    keepPrevious: true,
  });
  const loadedOffset = Number(URL.parse(resource.path ?? "", location.href)?.searchParams.get("offset"));

  function handleScroll(scrollTop: number) {
    setOffset(Math.max(0, Math.floor(scrollTop / ROW_HEIGHT / CHUNK_SIZE) - 1) * CHUNK_SIZE);
  }

  return (
    <Loaded resource={resource}>
      {(page) => (
        <>
          {renderHeader?.(page)}
          {page.total === 0 && <p class="muted">No step matches.</p>}
          <div class="step-list" onScroll={(event) => handleScroll(event.currentTarget.scrollTop)}>
            <div style={{ height: `${page.total * ROW_HEIGHT}px`, paddingTop: `${loadedOffset * ROW_HEIGHT}px` }}>
              {page.steps.map((step) => (
                <div key={step.name} style={{ height: `${ROW_HEIGHT}px` }}>
                  {children(step, page)}
                </div>
              ))}
            </div>
          </div>
        </>
      )}
    </Loaded>
  );
}

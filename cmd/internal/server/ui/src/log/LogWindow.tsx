import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { request } from "../api/client.ts";
import { getRunPath } from "../api/paths.ts";
import type { LogLine, LogPage } from "../api/types.ts";
import { useResource } from "../api/useResource.ts";
import { Loaded } from "../components/Loaded.tsx";
import { formatCount } from "../format/number.ts";
import { LogLineView } from "./LogLineView.tsx";

const PAGE_SIZE = 500;
const CONTEXT_LINE_COUNT = 20;
const FIRST_CURSOR = "0";
const END_TOLERANCE_PX = 24;

export type LogFilter = { step: string; attempt: string; stream: string; search: string };

/** The page to show. Without a cursor it is the last page, which follows the log as it grows. */
export interface LogPosition {
  after?: string;
  before?: string;
  /** The cursor of a line to highlight. */
  target?: string;
  /** True if the same lines are already displayed, so that the scroll position must not change. */
  keepsScroll?: boolean;
}

function describeRange(lineCount: number, hasEarlier: boolean, hasLater: boolean, isSearch: boolean): string {
  const lines = formatCount(lineCount, isSearch ? "matching line" : "line");
  if (hasEarlier && hasLater) return `${lines}; more before and after`;
  if (hasEarlier) return `The last ${lines}`;
  return hasLater ? `The first ${lines}` : lines;
}

interface Props {
  runId: string;
  isActive: boolean;
  /** To change the filter, render a LogWindow with another key. */
  filter: LogFilter;
  initialPosition: LogPosition;
  /** Requests the log without the search, at position. */
  onShowContext: (position: LogPosition) => void;
}

/** Shows one page of a log, with controls that reach all the others. */
export function LogWindow({ runId, isActive, filter, initialPosition, onShowContext }: Props) {
  const [position, setPosition] = useState(initialPosition);
  const { after, before } = position;
  const path = getRunPath(runId, "/log", { ...filter, after, before, limit: PAGE_SIZE });
  // The last lines of a step can be stored after it has ended, so the server says when the log is complete.
  const [isComplete, setComplete] = useState(false);
  const intervalMs = isActive || !isComplete ? 1000 : 15_000;
  const resource = useResource<LogPage>(path, { intervalMs, keepPrevious: true });
  const page = resource.data;
  useLayoutEffect(() => setComplete(page?.active === false), [page]);
  const isLoaded = resource.path === path;
  const isFollowing = !after && !before;
  const hasEarlier = after ? after !== FIRST_CURSOR : Boolean(page?.more);
  const hasLater = after ? Boolean(page?.more) : Boolean(before);
  const viewport = useRef<HTMLDivElement>(null);

  const previousScrollTop = useRef(0);

  const followedPage = isFollowing && page;
  useLayoutEffect(() => {
    const element = viewport.current;
    if (!element || !isLoaded || position.keepsScroll) return;
    const target = element.querySelector<HTMLElement>(".target");
    if (target) element.scrollTop = target.offsetTop - element.clientHeight / 2;
    else element.scrollTop = position.after ? 0 : element.scrollHeight;
    previousScrollTop.current = element.scrollTop;
  }, [position, isLoaded, followedPage]);

  function stopFollowing() {
    if (page) setPosition({ after: page.more ? page.start : FIRST_CURSOR, keepsScroll: true });
  }

  function handleScroll({ scrollHeight, scrollTop, clientHeight }: HTMLElement) {
    const hasLeftEnd =
      scrollTop < previousScrollTop.current && scrollHeight - scrollTop - clientHeight > END_TOLERANCE_PX;
    previousScrollTop.current = scrollTop;
    if (isFollowing && isLoaded && hasLeftEnd) stopFollowing();
  }

  async function showContext({ cursor }: LogLine) {
    const query = { ...filter, search: "", before: cursor, limit: CONTEXT_LINE_COUNT };
    // If this request fails, the page starts at the line itself.
    const context = await request<LogPage>("GET", getRunPath(runId, "/log", query)).catch(() => undefined);
    onShowContext({ after: context ? (context.more ? context.start : FIRST_CURSOR) : cursor, target: cursor });
  }

  const renderMove = (label: string, isEnabled: boolean, destination: LogPosition) => (
    <button
      class="small"
      aria-disabled={!isEnabled || !isLoaded}
      onClick={() => isEnabled && isLoaded && setPosition(destination)}
    >
      {label}
    </button>
  );

  return (
    <Loaded resource={resource}>
      {({ lines, start, end }) => (
        <>
          <div
            class="code log"
            ref={viewport}
            tabIndex={0}
            role="group"
            aria-label="Log lines"
            onScroll={(event) => handleScroll(event.currentTarget)}
          >
            {lines.length === 0 && <span class="muted">{filter.search ? "No line matches." : "No output."}</span>}
            {lines.map((line) => (
              <LogLineView
                key={line.cursor}
                line={line}
                search={filter.search}
                hasStepName={!filter.step}
                isTarget={line.cursor === position.target}
                onShowContext={(match) => void showContext(match)}
              />
            ))}
          </div>
          <div class="row pager">
            <small class="muted range">{describeRange(lines.length, hasEarlier, hasLater, filter.search !== "")}</small>
            {isActive && (
              <label class="checkbox">
                <input
                  type="checkbox"
                  checked={isFollowing}
                  onChange={() => (isFollowing ? stopFollowing() : setPosition({}))}
                />
                Follow
              </label>
            )}
            {(hasEarlier || hasLater) && (
              <div class="row">
                {renderMove("First", hasEarlier, { after: FIRST_CURSOR })}
                {renderMove("Earlier", hasEarlier, { before: start })}
                {renderMove("Later", hasLater, { after: end })}
                {renderMove("Last", hasLater, {})}
              </div>
            )}
          </div>
        </>
      )}
    </Loaded>
  );
}

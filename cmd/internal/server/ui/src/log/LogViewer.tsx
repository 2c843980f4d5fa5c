import { useState } from "preact/hooks";
import { getRunPath } from "../api/paths.ts";
import { SearchInput } from "../components/SearchInput.tsx";
import { Select } from "../components/Select.tsx";
import { useDebounced } from "../hooks/useDebounced.ts";
import { type LogPosition, LogWindow } from "./LogWindow.tsx";

interface Props {
  runId: string;
  /** The step whose log is shown, or "" for the whole run. */
  step: string;
  attemptCount: number;
  /** True if the log may still grow. */
  isActive: boolean;
}

interface ViewerState {
  attempt: string;
  stream: string;
  searchText: string;
  position: LogPosition;
}

/** Shows a log of any size. The server filters, searches and pages it. */
export function LogViewer({ runId, step, attemptCount, isActive }: Props) {
  const [{ attempt, stream, searchText, position }, setState] = useState<ViewerState>({
    attempt: "",
    stream: "",
    searchText: "",
    position: {},
  });
  const debouncedSearch = useDebounced(searchText);
  const filter = { step, attempt, stream, search: searchText && debouncedSearch };
  const update = (changes: Partial<ViewerState>) => setState((previous) => ({ ...previous, position: {}, ...changes }));

  return (
    <div class="stack log-viewer">
      <div class="row filters">
        <SearchInput label="Search the log" value={searchText} onInput={(text) => update({ searchText: text })} />
        {attemptCount > 1 && (
          <Select
            label="Attempt"
            emptyLabel="All attempts"
            value={attempt}
            options={Array.from({ length: attemptCount }, (_, index) => String(index + 1))}
            formatOption={(option) => `Attempt ${option}`}
            onChange={(option) => update({ attempt: option })}
          />
        )}
        <Select
          label="Stream"
          emptyLabel="Both streams"
          value={stream}
          options={["stdout", "stderr"]}
          onChange={(option) => update({ stream: option })}
        />
        <a class="link" download href={"/api" + getRunPath(runId, "/log.txt", { step, attempt, stream })}>
          Download
        </a>
      </div>
      <LogWindow
        key={JSON.stringify(filter)}
        runId={runId}
        isActive={isActive}
        filter={filter}
        initialPosition={position}
        onShowContext={(context) => update({ searchText: "", position: context })}
      />
    </div>
  );
}

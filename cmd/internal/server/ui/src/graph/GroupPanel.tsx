import { useState } from "preact/hooks";
import type { Query } from "../api/paths.ts";
import type { GraphNode } from "../api/types.ts";
import { Counts } from "../components/Counts.tsx";
import { Elapsed } from "../components/Elapsed.tsx";
import { SearchInput } from "../components/SearchInput.tsx";
import { StatusIcon } from "../components/StatusIcon.tsx";
import { getShortName } from "../format/status.ts";
import { useDebounced } from "../hooks/useDebounced.ts";
import { Panel } from "./Panel.tsx";
import { StepList } from "./StepList.tsx";

interface Props {
  group: GraphNode;
  /** The API path and query that list the steps of the graph. */
  path: string;
  query: Query & { parent?: string };
  /** Without it, the members cannot be selected. */
  onSelect?: (stepName: string) => void;
  onClose: () => void;
}

/** Lists the members of a group, the most urgent first. */
export function GroupPanel({ group, path, query, onSelect, onClose }: Props) {
  const [searchText, setSearchText] = useState("");
  const search = useDebounced(searchText);
  return (
    <Panel title={group.label} onClose={onClose}>
      <Counts counts={group.counts} />
      <SearchInput label="Find a step" value={searchText} onInput={setSearchText} />
      <StepList key={search} path={path} query={{ ...query, group: group.key, search, order: "status" }}>
        {(step) => (
          <button class="member" aria-disabled={!onSelect} onClick={() => onSelect?.(step.name)}>
            <StatusIcon status={step.status} />
            <span class="clip">{getShortName(step, query.parent ?? "")}</span>
            <small class="muted">
              <Elapsed interval={step} />
            </small>
          </button>
        )}
      </StepList>
    </Panel>
  );
}

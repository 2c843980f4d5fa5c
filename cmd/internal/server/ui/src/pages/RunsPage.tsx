import { buildPath } from "../api/paths.ts";
import type { Run } from "../api/types.ts";
import { useResource } from "../api/useResource.ts";
import { getPathWith, navigate, useUrl } from "../app/router.ts";
import { CursorPager, PAGE_SIZE } from "../components/CursorPager.tsx";
import { FlowFilter } from "../components/FlowFilter.tsx";
import { Loaded } from "../components/Loaded.tsx";
import { Select } from "../components/Select.tsx";
import { StatusBadge } from "../components/StatusBadge.tsx";
import { Subject } from "../components/Subject.tsx";
import { Table } from "../components/Table.tsx";
import { Time } from "../components/Time.tsx";
import { formatOrigin, formatParams } from "../format/run.ts";
import { STATUSES } from "../format/status.ts";
import { formatDuration } from "../format/time.ts";
import { useTitle } from "../hooks/useTitle.ts";

const RUN_STATUSES = STATUSES.filter((status) => status !== "pending" && status !== "blocked").sort();

function renderRow(run: Run) {
  const details = run.error || formatParams(run);
  return (
    <tr key={run.id}>
      <td>
        <StatusBadge status={run.status} />
      </td>
      <td>
        <Subject flow={run.flow} runId={run.id} />
      </td>
      <td>
        {details && (
          <span class="muted clip" title={details}>
            {details}
          </span>
        )}
      </td>
      <td>
        <Time time={run.started} />
      </td>
      <td class="muted">{formatOrigin(run)}</td>
      <td>{formatDuration(run.duration_ms)}</td>
    </tr>
  );
}

export function RunsPage() {
  useTitle("Runs");
  const { flow, status = "", before } = Object.fromEntries(useUrl().searchParams);
  const resource = useResource<Run[]>(buildPath("/runs", { flow, status, before, limit: PAGE_SIZE + 1 }));
  return (
    <>
      <div class="row">
        <h1 class="grow">Runs</h1>
        <FlowFilter />
        <Select
          label="Status"
          emptyLabel="Any status"
          value={status}
          options={RUN_STATUSES}
          onChange={(option) => navigate(getPathWith({ status: option, before: null }))}
        />
      </div>
      <Loaded resource={resource}>
        {(runs) => (
          <>
            <div class="card">
              <Table
                class="runs"
                columns={["Status", "Run", "Details", "Started", "Started by", "Took"]}
                rows={runs.slice(0, PAGE_SIZE)}
                empty="No run matches."
              >
                {renderRow}
              </Table>
            </div>
            <CursorPager rows={runs} />
          </>
        )}
      </Loaded>
    </>
  );
}

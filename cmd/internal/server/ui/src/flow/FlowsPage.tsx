import { Fragment } from "preact";
import { getFlowPath, getRunPath } from "../api/paths.ts";
import type { Flow, Run } from "../api/types.ts";
import { useResource } from "../api/useResource.ts";
import { ErrorNote } from "../components/ErrorNote.tsx";
import { Loaded } from "../components/Loaded.tsx";
import { Name } from "../components/Name.tsx";
import { StatusBadge } from "../components/StatusBadge.tsx";
import { StatusIcon } from "../components/StatusIcon.tsx";
import { Table } from "../components/Table.tsx";
import { Time } from "../components/Time.tsx";
import { formatFullTime, formatShortTime } from "../format/time.ts";
import { useTitle } from "../hooks/useTitle.ts";
import { StartButton } from "../start/StartButton.tsx";
import { NextRun } from "./NextRun.tsx";

const COLUMNS = ["Flow", "Last run", "Recent, oldest first", "Next run", ""];
const RECENT_RUN_COUNT = 12;

function RecentRuns({ runs }: { runs: Run[] }) {
  if (runs.length === 0) return null;
  return (
    <div class="recent">
      {runs
        .slice(0, RECENT_RUN_COUNT)
        .reverse()
        .map((run) => (
          <a
            key={run.id}
            class={run.status}
            href={getRunPath(run.id)}
            title={`${run.status}, ${formatFullTime(run.started)}`}
            tabIndex={-1}
          >
            <StatusIcon status={run.status} />
          </a>
        ))}
    </div>
  );
}

function renderRow(flow: Flow) {
  const { last_run: lastRun, missed } = flow;
  return (
    <Fragment key={flow.name}>
      <tr>
        <td>
          <a href={getFlowPath(flow.name)}>
            <Name name={flow.name} />
          </a>
          <small class="muted block">{flow.description}</small>
        </td>
        <td>
          {lastRun ? (
            <a href={getRunPath(lastRun.id)}>
              <StatusBadge status={lastRun.status} />
              <small class="block">
                <Time time={lastRun.started} />
              </small>
            </a>
          ) : (
            <small class="muted block">Never run</small>
          )}
        </td>
        <td>
          <RecentRuns runs={flow.recent} />
        </td>
        <td>
          <NextRun flow={flow} />
          {flow.schedule && (
            <small class="muted block">
              <code>{flow.schedule}</code> {flow.timezone}
            </small>
          )}
          {missed && (
            <small class="muted block">
              {missed.count} missed, the last {formatShortTime(missed.last, Date.now())}
            </small>
          )}
        </td>
        <td class="actions">
          <StartButton flowName={flow.name} />
        </td>
      </tr>
      {flow.error && (
        <tr class="broken">
          <td colSpan={COLUMNS.length}>
            <ErrorNote error={flow.error} />
          </td>
        </tr>
      )}
    </Fragment>
  );
}

export function FlowsPage() {
  useTitle("Flows");
  const resource = useResource<Flow[]>("/flows");
  const empty = (
    <>
      This directory has no flows yet. Run <code>ruflo init</code> in it.
    </>
  );
  return (
    <>
      <h1>Flows</h1>
      <Loaded resource={resource}>
        {(flows) => (
          <div class="card">
            <Table class="flows" columns={COLUMNS} rows={flows} empty={empty}>
              {renderRow}
            </Table>
          </div>
        )}
      </Loaded>
    </>
  );
}

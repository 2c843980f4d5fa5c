import { buildPath } from "../api/paths.ts";
import type { Alert, Status } from "../api/types.ts";
import { useResource } from "../api/useResource.ts";
import { getPathWith, replaceUrl, useUrl } from "../app/router.ts";
import { FlowFilter } from "../components/FlowFilter.tsx";
import { Loaded } from "../components/Loaded.tsx";
import { StatusBadge } from "../components/StatusBadge.tsx";
import { Subject } from "../components/Subject.tsx";
import { Table } from "../components/Table.tsx";
import { Time } from "../components/Time.tsx";
import { formatCount } from "../format/number.ts";
import { useTitle } from "../hooks/useTitle.ts";

const DEFAULT_LIMIT = 50;
const MAX_LIMIT = 1000;

/** The status whose icon and colour represent each kind of alert. Other kinds look like "failed". */
const KIND_STATUSES: Record<string, Status> = {
  recovered: "success",
  late: "waiting",
  missed: "waiting",
  skipped: "skipped",
  interrupted: "interrupted",
};

const DELIVERY_LABELS = { pending: "Pending", sent: "Sent", ignored: "Ignored by on_alert", abandoned: "Abandoned" };

function renderRow(alert: Alert) {
  return (
    <tr key={alert.id}>
      <td>
        <StatusBadge status={KIND_STATUSES[alert.kind] ?? "failed"} label={alert.kind} />
      </td>
      <td>
        <Subject flow={alert.flow} runId={alert.run_id} />
      </td>
      <td>
        <details>
          <summary>{alert.title}</summary>
          <pre class="code wrapped" tabIndex={0}>
            {alert.text}
          </pre>
        </details>
      </td>
      <td>
        <Time time={alert.raised} />
      </td>
      <td>
        {DELIVERY_LABELS[alert.status]}
        {alert.delivery_error && (
          <small class="muted block">
            {formatCount(alert.attempts, "attempt")}: {alert.delivery_error}
          </small>
        )}
      </td>
    </tr>
  );
}

export function AlertsPage() {
  useTitle("Alerts");
  const { searchParams } = useUrl();
  const limit = Number(searchParams.get("limit") ?? DEFAULT_LIMIT);
  const resource = useResource<Alert[]>(buildPath("/alerts", { flow: searchParams.get("flow"), limit }), {
    keepPrevious: true,
  });
  return (
    <>
      <div class="row">
        <h1 class="grow">Alerts</h1>
        <FlowFilter />
      </div>
      <Loaded resource={resource}>
        {(alerts) => (
          <>
            <div class="card">
              <Table
                class="alerts"
                columns={["Kind", "Subject", "Alert", "Raised", "Delivery"]}
                rows={alerts}
                empty="There are no alerts."
              >
                {renderRow}
              </Table>
            </div>
            {alerts.length === limit && (
              <div class="row pager">
                <small class="muted grow">The newest {formatCount(limit, "alert")}</small>
                {limit < MAX_LIMIT && (
                  <button onClick={() => replaceUrl(getPathWith({ limit: MAX_LIMIT }))}>Show more</button>
                )}
              </div>
            )}
          </>
        )}
      </Loaded>
    </>
  );
}

import { buildPath } from "../api/paths.ts";
import type { Run } from "../api/types.ts";
import { useResource } from "../api/useResource.ts";
import { Loaded } from "../components/Loaded.tsx";
import { Section } from "../components/Section.tsx";
import { Subject } from "../components/Subject.tsx";
import { Table } from "../components/Table.tsx";
import { Time } from "../components/Time.tsx";
import { formatOrigin } from "../format/run.ts";

const MAX_ROWS = 10;

/** The newest runs that wait to start, because of an overlap rule or the server's limit. */
export function RunQueue() {
  const resource = useResource<Run[]>(buildPath("/runs", { status: "queued", limit: MAX_ROWS + 1 }));
  const allLink = (resource.data?.length ?? 0) > MAX_ROWS && (
    <a class="link" href="/runs?status=queued">
      More queued runs
    </a>
  );
  return (
    <Section title="Queued runs" tools={allLink}>
      <Loaded resource={resource}>
        {(runs) => (
          <Table
            class="queue"
            columns={["Run", "Started by", "Queued"]}
            rows={runs.slice(0, MAX_ROWS)}
            empty="No run is queued."
          >
            {(run) => (
              <tr key={run.id}>
                <td>
                  <Subject flow={run.flow} runId={run.id} />
                </td>
                <td class="muted">{formatOrigin(run)}</td>
                <td>
                  <Time time={run.started} />
                </td>
              </tr>
            )}
          </Table>
        )}
      </Loaded>
    </Section>
  );
}

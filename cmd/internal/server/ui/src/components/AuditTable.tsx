import type { AuditEntry } from "../api/types.ts";
import { Subject } from "./Subject.tsx";
import { Table } from "./Table.tsx";
import { Time } from "./Time.tsx";

export function AuditTable({ entries }: { entries: AuditEntry[] }) {
  return (
    <Table
      class="audit"
      columns={["Time", "Actor", "Action", "Subject", "Detail"]}
      rows={entries}
      empty="No entry matches."
    >
      {(entry) => (
        <tr key={entry.id}>
          <td>
            <Time time={entry.time} />
          </td>
          <td>
            <strong>{entry.actor}</strong>
          </td>
          <td>{entry.action.replace("_", " ")}</td>
          <td>
            <Subject flow={entry.flow} runId={entry.run} />
          </td>
          <td>{entry.detail}</td>
        </tr>
      )}
    </Table>
  );
}

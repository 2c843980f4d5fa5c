import { request } from "../api/client.ts";
import { buildPath } from "../api/paths.ts";
import type { StateEntry } from "../api/types.ts";
import { useResource } from "../api/useResource.ts";
import { useHasRole } from "../app/session.ts";
import { ConfirmButton } from "../components/ConfirmButton.tsx";
import { DialogButton } from "../components/DialogButton.tsx";
import { Loaded } from "../components/Loaded.tsx";
import { Section } from "../components/Section.tsx";
import { Table } from "../components/Table.tsx";
import { Time } from "../components/Time.tsx";
import { StateDialog } from "./StateDialog.tsx";

function StateRow({ flowName, entry, isAdmin }: { flowName: string; entry: StateEntry; isAdmin: boolean }) {
  const { key } = entry;
  const changed = entry.edited ?? entry.time;
  const deleteEntry = () => request("DELETE", buildPath("/state/value", { flow: flowName, key }));
  return (
    <tr>
      <td>
        <strong>{key}</strong>
      </td>
      <td>
        <pre class="value" tabIndex={0}>
          {JSON.stringify(entry.value)}
        </pre>
      </td>
      <td>{changed && <Time time={changed} />}</td>
      <td class="actions">
        {isAdmin && (
          <div class="row">
            <DialogButton label="Edit" accessibleName={`Edit ${key}`}>
              {(close) => <StateDialog flowName={flowName} entry={entry} onClose={close} />}
            </DialogButton>
            <ConfirmButton
              label="Delete"
              accessibleName={`Delete ${key}`}
              title={`Delete ${key}?`}
              submitLabel="Delete the value"
              sendRequest={deleteEntry}
            >
              The next run reads the default of state.get() instead.
            </ConfirmButton>
          </div>
        )}
      </td>
    </tr>
  );
}

/** The values that a flow keeps between runs. */
export function FlowState({ flowName }: { flowName: string }) {
  const isAdmin = useHasRole("admin");
  const resource = useResource<StateEntry[]>(buildPath("/state", { flow: flowName }), { intervalMs: 5000 });
  const addButton = isAdmin && (
    <DialogButton label="Set a value">{(close) => <StateDialog flowName={flowName} onClose={close} />}</DialogButton>
  );
  return (
    <Section title="State" tools={addButton}>
      <Loaded resource={resource}>
        {(entries) => (
          <Table
            class="state"
            columns={["Key", "Value", "As of", ""]}
            rows={entries}
            empty="This flow has no stored state."
          >
            {(entry) => <StateRow key={entry.key} flowName={flowName} entry={entry} isAdmin={isAdmin} />}
          </Table>
        )}
      </Loaded>
    </Section>
  );
}

import { useState } from "preact/hooks";
import { request } from "../api/client.ts";
import { buildPath } from "../api/paths.ts";
import type { StateEntry } from "../api/types.ts";
import { RequestDialog } from "../components/RequestDialog.tsx";
import { TextField } from "../components/TextField.tsx";

interface Props {
  flowName: string;
  /** The entry to edit. Without it, the dialog asks for a key. */
  entry?: StateEntry;
  onClose: () => void;
}

export function StateDialog({ flowName, entry, onClose }: Props) {
  const [key, setKey] = useState(entry?.key ?? "");
  const [value, setValue] = useState(entry ? JSON.stringify(entry.value, null, 2) : "");
  const storeValue = () => request("PUT", buildPath("/state/value", { flow: flowName, key }), { body: value });
  return (
    <RequestDialog
      title={entry ? `Edit ${key}` : "Set a value"}
      submitLabel="Save"
      sendRequest={storeValue}
      onClose={onClose}
    >
      {!entry && <TextField label="Key" name="key" value={key} onInput={setKey} isRequired />}
      <TextField
        label="Value, as JSON"
        name="value"
        value={value}
        onInput={setValue}
        hint="Text needs double quotes."
        isRequired
        isMultiline
      />
    </RequestDialog>
  );
}

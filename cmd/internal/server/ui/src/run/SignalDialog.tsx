import { useState } from "preact/hooks";
import { request } from "../api/client.ts";
import { getRunPath } from "../api/paths.ts";
import { RequestDialog } from "../components/RequestDialog.tsx";
import { TextField } from "../components/TextField.tsx";

/** Sends a signal by name, which also works before a step waits for it. */
export function SignalDialog({ runId, onClose }: { runId: string; onClose: () => void }) {
  const [name, setName] = useState("");
  const [value, setValue] = useState("");
  const sendSignal = () => request("POST", getRunPath(runId, `/signals/${encodeURIComponent(name)}`), { body: value });
  return (
    <RequestDialog title="Send a signal" submitLabel="Send" sendRequest={sendSignal} onClose={onClose}>
      <TextField label="Name" name="name" value={name} onInput={setName} isRequired />
      <TextField
        label="Value, as JSON"
        name="value"
        value={value}
        onInput={setValue}
        hint="Empty sends null."
        isMultiline
      />
    </RequestDialog>
  );
}

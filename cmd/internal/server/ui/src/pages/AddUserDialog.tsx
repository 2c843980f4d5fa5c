import { useState } from "preact/hooks";
import { post } from "../api/client.ts";
import { RequestDialog } from "../components/RequestDialog.tsx";
import { TextField } from "../components/TextField.tsx";

export interface NewUser {
  name: string;
  token: string;
}

export function AddUserDialog({ onAdded, onClose }: { onAdded: (user: NewUser) => void; onClose: () => void }) {
  const [name, setName] = useState("");
  const [role, setRole] = useState("viewer");
  return (
    <RequestDialog
      title="Add a user"
      submitLabel="Add"
      sendRequest={() => post<NewUser>("/users", { name, role }).then(onAdded)}
      onClose={onClose}
    >
      <TextField label="Name" name="name" value={name} onInput={setName} isRequired />
      <label>
        Role
        <select name="role" value={role} onChange={(event) => setRole(event.currentTarget.value)}>
          <option value="viewer">viewer: reads</option>
          <option value="operator">operator: also starts and controls runs</option>
          <option value="admin">admin: also manages users and state</option>
        </select>
      </label>
    </RequestDialog>
  );
}

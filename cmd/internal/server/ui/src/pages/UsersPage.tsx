import { useState } from "preact/hooks";
import { request } from "../api/client.ts";
import type { User } from "../api/types.ts";
import { useResource } from "../api/useResource.ts";
import { useHasRole } from "../app/session.ts";
import { ConfirmButton } from "../components/ConfirmButton.tsx";
import { DialogButton } from "../components/DialogButton.tsx";
import { Loaded } from "../components/Loaded.tsx";
import { Table } from "../components/Table.tsx";
import { Time } from "../components/Time.tsx";
import { useTitle } from "../hooks/useTitle.ts";
import { AddUserDialog, type NewUser } from "./AddUserDialog.tsx";

type StoredUser = User & { created: string };

function renderRow({ name, role, created }: StoredUser) {
  return (
    <tr key={name}>
      <td>
        <strong>{name}</strong>
      </td>
      <td>{role}</td>
      <td>
        <Time time={created} />
      </td>
      <td class="actions">
        <ConfirmButton
          label="Remove"
          accessibleName={`Remove ${name}`}
          title={`Remove ${name}?`}
          submitLabel="Remove the user"
          sendRequest={() => request("DELETE", `/users/${encodeURIComponent(name)}`)}
        >
          The user's token and sessions stop working immediately.
        </ConfirmButton>
      </td>
    </tr>
  );
}

export function UsersPage() {
  useTitle("Users");
  const isAdmin = useHasRole("admin");
  const resource = useResource<StoredUser[]>("/users");
  const [newUser, setNewUser] = useState<NewUser>();
  return (
    <>
      <div class="row">
        <h1 class="grow">Users</h1>
        {isAdmin && (
          <DialogButton label="Add a user" isPrimary>
            {(close) => <AddUserDialog onAdded={setNewUser} onClose={close} />}
          </DialogButton>
        )}
      </div>
      {newUser && (
        <p class="note success" role="status">
          Copy the token of <strong>{newUser.name}</strong> now. It is not shown again.
          <code class="block token">{newUser.token}</code>
        </p>
      )}
      <Loaded resource={resource}>
        {(users) => (
          <div class="card">
            <Table
              class="users"
              columns={["Name", "Role", "Added", ""]}
              rows={users}
              empty="There are no named users yet."
            >
              {renderRow}
            </Table>
          </div>
        )}
      </Loaded>
    </>
  );
}

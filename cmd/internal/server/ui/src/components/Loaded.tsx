import type { ComponentChildren } from "preact";
import { ConnectionError } from "../api/client.ts";
import type { Resource } from "../api/useResource.ts";
import { ErrorNote } from "./ErrorNote.tsx";

interface Props<T> {
  resource: Resource<T>;
  children: (data: T) => ComponentChildren;
}

/** Renders the data of resource once it has loaded, and its error. ConnectionBanner reports a lost connection. */
export function Loaded<T>({ resource: { data, error }, children }: Props<T>) {
  const responseError = error instanceof ConnectionError ? undefined : error;
  return (
    <>
      <ErrorNote error={responseError} />
      {data === undefined ? !responseError && <p class="empty loading">Loading…</p> : children(data)}
    </>
  );
}

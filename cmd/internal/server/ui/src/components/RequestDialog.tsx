import type { ComponentChildren } from "preact";
import { useMutation } from "../hooks/useMutation.ts";
import { Dialog } from "./Dialog.tsx";

interface Props {
  title: string;
  submitLabel: string;
  sendRequest: () => Promise<unknown>;
  onClose: () => void;
  children: ComponentChildren;
}

/** A dialog that sends one request. It closes if that succeeds, and otherwise shows the error. */
export function RequestDialog({ sendRequest, ...props }: Props) {
  const { isPending, error, execute } = useMutation();
  const submit = () => execute(() => sendRequest().then(props.onClose));
  return <Dialog {...props} isPending={isPending} error={error} onSubmit={submit} />;
}

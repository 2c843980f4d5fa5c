import type { ComponentChildren } from "preact";
import { DialogButton } from "./DialogButton.tsx";
import { RequestDialog } from "./RequestDialog.tsx";

interface Props {
  label: string;
  accessibleName?: string;
  isPrimary?: boolean;
  title: string;
  submitLabel: string;
  sendRequest: () => Promise<unknown>;
  /** Describes the effect of the request. */
  children: ComponentChildren;
}

/** A button that sends a request after a confirmation. */
export function ConfirmButton({ title, submitLabel, sendRequest, children, ...button }: Props) {
  return (
    <DialogButton {...button}>
      {(close) => (
        <RequestDialog title={title} submitLabel={submitLabel} sendRequest={sendRequest} onClose={close}>
          <p class="muted">{children}</p>
        </RequestDialog>
      )}
    </DialogButton>
  );
}

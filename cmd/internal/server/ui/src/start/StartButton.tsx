import { useHasRole } from "../app/session.ts";
import { DialogButton } from "../components/DialogButton.tsx";
import { StartDialog } from "./StartDialog.tsx";

export function StartButton({ flowName, isPrimary }: { flowName: string; isPrimary?: boolean }) {
  if (!useHasRole("operator")) return null;
  return (
    <DialogButton label="Start" accessibleName={`Start ${flowName}`} isPrimary={isPrimary}>
      {(close) => <StartDialog flowName={flowName} onClose={close} />}
    </DialogButton>
  );
}

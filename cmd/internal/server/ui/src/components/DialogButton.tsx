import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";

interface Props {
  label: string;
  /** A label for screen readers, if several buttons on the page have the same label. */
  accessibleName?: string;
  isPrimary?: boolean;
  children: (close: () => void) => ComponentChildren;
}

/** A button that opens the dialog that children returns. */
export function DialogButton({ label, accessibleName, isPrimary, children }: Props) {
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <button class={isPrimary ? "primary" : undefined} aria-label={accessibleName} onClick={() => setOpen(true)}>
        {label}
      </button>
      {isOpen && children(() => setOpen(false))}
    </>
  );
}

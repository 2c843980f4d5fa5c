import type { ComponentChildren } from "preact";
import { useId, useLayoutEffect, useRef } from "preact/hooks";
import { ErrorNote } from "./ErrorNote.tsx";

interface Props {
  title: string;
  submitLabel: string;
  /** True while the request is in progress. It cannot be recalled, so the dialog cannot be closed meanwhile. */
  isPending: boolean;
  error?: Error | string;
  onSubmit: () => void;
  onClose: () => void;
  children: ComponentChildren;
}

/** A modal form. Only its fields scroll, so the error and the buttons are always visible. */
export function Dialog({ title, submitLabel, isPending, error, onSubmit, onClose, children }: Props) {
  const ref = useRef<HTMLDialogElement>(null);
  const titleId = useId();

  useLayoutEffect(() => {
    const opener = document.activeElement as HTMLElement | null;
    const dialog = ref.current;
    dialog?.showModal();
    return () => {
      dialog?.close();
      opener?.focus({ preventScroll: true });
    };
  }, []);

  function handleSubmit(event: Event) {
    event.preventDefault();
    if (!isPending) onSubmit();
  }

  return (
    <dialog
      ref={ref}
      class="card"
      aria-labelledby={titleId}
      closedby={isPending ? "none" : "closerequest"}
      onCancel={(event) => isPending && event.preventDefault()}
      onClose={onClose}
    >
      <form onSubmit={handleSubmit}>
        <h2 id={titleId}>{title}</h2>
        <div class="fields">{children}</div>
        <ErrorNote error={error} />
        <div class="row">
          <button type="button" disabled={isPending} onClick={onClose}>
            Back
          </button>
          <button class="primary" aria-disabled={isPending}>
            {submitLabel}
          </button>
        </div>
      </form>
    </dialog>
  );
}

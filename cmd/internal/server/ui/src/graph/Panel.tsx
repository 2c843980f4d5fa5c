import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

interface Props {
  title: string;
  badge?: ComponentChildren;
  onClose: () => void;
  children: ComponentChildren;
}

/** The panel beside a graph. If the user opened it, it takes the focus, and returns the focus when it closes. */
export function Panel({ title, badge, onClose, children }: Props) {
  const ref = useRef<HTMLElement>(null);

  useLayoutEffect(() => {
    const opener = document.activeElement;
    const panel = ref.current;
    if (!panel || !(opener instanceof HTMLButtonElement)) return;
    panel.focus({ preventScroll: true });
    panel.scrollIntoView({ block: "nearest" });
    return () => {
      if (panel.contains(document.activeElement)) opener.focus({ preventScroll: true });
    };
  }, []);

  useLayoutEffect(() => {
    function handleKeyDown(event: KeyboardEvent) {
      if (event.key === "Escape" && !document.querySelector("dialog[open]")) onClose();
    }
    addEventListener("keydown", handleKeyDown);
    return () => removeEventListener("keydown", handleKeyDown);
  }, [onClose]);

  return (
    <aside class="card stack" ref={ref} tabIndex={-1} aria-label={title}>
      <div class="row">
        <h2 class="grow">{title}</h2>
        {badge}
        <button class="quiet" aria-label="Close" onClick={onClose}>
          ✕
        </button>
      </div>
      {children}
    </aside>
  );
}

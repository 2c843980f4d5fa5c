import type { RefObject } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";

/** Longer than a double click, and than the time that a person needs to notice a change. */
const ARM_DELAY_MS = 800;

let mouse: { x: number; y: number } | undefined;

for (const type of ["pointermove", "pointerdown"] as const) {
  addEventListener(type, ({ pointerType, x, y }) => (mouse = pointerType === "mouse" ? { x, y } : undefined), true);
}

function isUnderMouse(element: Element): boolean {
  const { left, right, top, bottom } = element.getBoundingClientRect();
  return mouse !== undefined && mouse.x >= left && mouse.x <= right && mouse.y >= top && mouse.y <= bottom;
}

/** Calls setArmed(false) whenever element appears or moves, and setArmed(true) once a click on it is deliberate. */
function watchPosition(element: Element, setArmed: (isArmed: boolean) => void): () => void {
  let position = "";
  let arming = new AbortController();

  function arm(signal: AbortSignal, initialMouse: typeof mouse) {
    if (signal.aborted) return;
    const hasMouseMoved = mouse?.x !== initialMouse?.x || mouse?.y !== initialMouse?.y;
    if (hasMouseMoved || !isUnderMouse(element)) return setArmed(true);
    for (const type of ["pointermove", "keydown"]) addEventListener(type, () => setArmed(true), { signal, once: true });
  }

  const observer = new ResizeObserver(() => {
    const { left, top } = element.getBoundingClientRect();
    const currentPosition = `${Math.round(left + scrollX)} ${Math.round(top + scrollY)}`;
    if (currentPosition === position) return;
    position = currentPosition;
    setArmed(false);
    arming.abort();
    const { signal } = (arming = new AbortController());
    setTimeout(arm, ARM_DELAY_MS, signal, mouse);
  });
  // A change in the size of any ancestor can move the element.
  for (let ancestor = element.parentElement; ancestor; ancestor = ancestor.parentElement) observer.observe(ancestor);
  return () => {
    observer.disconnect();
    arming.abort();
  };
}

/**
 * Reports whether the buttons inside ref may accept a click. They may not just after they have appeared or moved, nor
 * while they are under a mouse pointer that has not moved since, because that click was aimed at something else.
 */
export function useClickGuard(ref: RefObject<HTMLElement | null>): boolean {
  const [isArmed, setArmed] = useState(false);
  useLayoutEffect(() => (ref.current ? watchPosition(ref.current, setArmed) : undefined), [ref]);
  return isArmed;
}

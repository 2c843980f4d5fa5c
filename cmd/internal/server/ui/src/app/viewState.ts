const RESTORE_TIMEOUT_MS = 5000;

/** The scroll position of a page, and its focused element as the index-th match of selector. */
export interface ViewState {
  scrollY: number;
  focus?: { selector: string; index: number };
}

let restoration = new AbortController();

function getSelector(element: Element): string {
  const attribute = ["href", "aria-label"].find((name) => element.hasAttribute(name));
  if (!attribute) return element.localName;
  return `${element.localName}[${attribute}="${CSS.escape(element.getAttribute(attribute) ?? "")}"]`;
}

export function captureViewState(): ViewState {
  const element = document.activeElement ?? document.body;
  const selector = getSelector(element);
  return { scrollY, focus: { selector, index: [...document.querySelectorAll(selector)].indexOf(element) } };
}

/** Applies state, and returns false if the page has not yet rendered enough for that. */
function applyViewState(state: ViewState): boolean {
  scrollTo(0, state.scrollY);
  const element = state.focus && document.querySelectorAll<HTMLElement>(state.focus.selector)[state.focus.index];
  element?.focus({ preventScroll: true });
  return Math.abs(scrollY - state.scrollY) < 1 && (!state.focus || element !== undefined);
}

/** Applies state on each frame while the page loads, until that succeeds or the user takes over. */
export function restoreViewState(state: ViewState) {
  restoration.abort();
  const controller = (restoration = new AbortController());
  const signal = AbortSignal.any([controller.signal, AbortSignal.timeout(RESTORE_TIMEOUT_MS)]);
  for (const type of ["wheel", "pointerdown", "keydown"]) addEventListener(type, () => controller.abort(), { signal });
  requestAnimationFrame(function retry() {
    if (signal.aborted || applyViewState(state)) controller.abort();
    else requestAnimationFrame(retry);
  });
}

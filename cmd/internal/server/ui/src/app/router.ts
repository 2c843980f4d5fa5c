import { buildPath, type Query } from "../api/paths.ts";
import { Store, useStore } from "../hooks/store.ts";
import { captureViewState, restoreViewState, type ViewState } from "./viewState.ts";

const currentUrl = new Store(new URL(location.href));

/** The scroll position and focus with which each history entry was left, by entry ID. */
const viewStates = new Map<number, ViewState>();
let entryId = Date.now();

export function useUrl(): URL {
  return useStore(currentUrl);
}

function leaveEntry(nextEntryId: number) {
  viewStates.set(entryId, captureViewState());
  entryId = nextEntryId;
}

/** Opens path as a new history entry. */
export function navigate(path: string) {
  const previousPathname = location.pathname;
  leaveEntry(performance.timeOrigin + performance.now());
  history.pushState(entryId, "", path);
  currentUrl.value = new URL(location.href);
  restoreViewState({ scrollY: 0 });
  if (location.pathname !== previousPathname) document.querySelector("main")?.focus({ preventScroll: true });
}

/** Changes the URL of the current history entry. */
export function replaceUrl(path: string) {
  history.replaceState(entryId, "", path);
  currentUrl.value = new URL(location.href);
}

/** Returns the current path with changes applied to its query. */
export function getPathWith(changes: Query): string {
  return buildPath(location.pathname, { ...Object.fromEntries(new URLSearchParams(location.search)), ...changes });
}

function handlePopState() {
  leaveEntry(typeof history.state === "number" ? history.state : performance.timeOrigin + performance.now());
  replaceUrl(location.href);
  restoreViewState(viewStates.get(entryId) ?? { scrollY: 0 });
}

function handleClick(event: MouseEvent) {
  const link = (event.target as Element).closest<HTMLAnchorElement>("a[href]:not([download], [target])");
  const hasModifier = event.metaKey || event.ctrlKey || event.shiftKey || event.altKey;
  if (!link || hasModifier || link.origin !== location.origin) return;
  event.preventDefault();
  link.focus({ preventScroll: true }); // Safari does not focus a clicked link
  navigate(link.href);
}

/** Makes links and the Back button change the page without loading a document. */
export function startRouter() {
  history.scrollRestoration = "manual";
  history.replaceState(entryId, "");
  addEventListener("popstate", handlePopState);
  addEventListener("click", handleClick);
}

// Polling. The UI holds no connection open, because a browser allows only six per server across all its windows.
import { useLayoutEffect, useState } from "preact/hooks";
import { Store } from "../hooks/store.ts";
import { ConnectionError, requestText, toError } from "./client.ts";
import { parseJson } from "./json.ts";

const DEFAULT_INTERVAL_MS = 2000;
const MAX_CACHE_ENTRIES = 40;

export interface Resource<T> {
  /** The latest response. It remains available while later requests fail. */
  data?: T;
  /** The path from which data was loaded. It differs from the requested path only with keepPrevious. */
  path?: string;
  /** The error of the latest request. */
  error?: Error;
}

export interface ResourceOptions {
  intervalMs?: number;
  timeoutMs?: number;
  /** Returns the data of the previous path until that of a new path has loaded. */
  keepPrevious?: boolean;
}

/** The number of resources whose latest request got no response. */
export const disconnectedCount = new Store(0);

const refreshCount = new Store(0);

/** The latest response for each path, so that going back renders a page at once. */
const cache = new Map<string, { text: string; data: unknown }>();

/** Reloads all resources on the page immediately. */
export function refreshResources() {
  refreshCount.value++;
}

/** Parses text and caches it. An unchanged response keeps its identity, so that it causes no rendering. */
function cacheResponse(path: string, text: string): unknown {
  const cached = cache.get(path);
  const entry = cached?.text === text ? cached : { text, data: parseJson(text) };
  cache.delete(path);
  cache.set(path, entry);
  const [oldestPath] = cache.keys();
  if (cache.size > MAX_CACHE_ENTRIES && oldestPath) cache.delete(oldestPath);
  return entry.data;
}

/** Requests path repeatedly while the page is visible, until the returned function is called. */
function startPolling(path: string, options: ResourceOptions, onResult: (result: Resource<unknown>) => void) {
  let controller = new AbortController();
  let timer: number | undefined;
  let isDisconnected = false;

  function setDisconnected(value: boolean) {
    disconnectedCount.value += Number(value) - Number(isDisconnected);
    isDisconnected = value;
  }

  function cancelRequest() {
    controller.abort();
    clearTimeout(timer);
  }

  async function poll() {
    cancelRequest();
    const { signal } = (controller = new AbortController());
    const startMs = performance.now();
    const result = await requestText("GET", path, { signal, timeoutMs: options.timeoutMs })
      .then((text): Resource<unknown> => ({ data: cacheResponse(path, text) }))
      .catch((error): Resource<unknown> => ({ error: toError(error) }));
    if (signal.aborted) return;
    setDisconnected(result.error instanceof ConnectionError);
    onResult(result);
    const intervalMs = options.intervalMs ?? DEFAULT_INTERVAL_MS;
    // An expensive request, such as a search in a large log, is repeated less often.
    const delayMs = Math.max(intervalMs, 2 * (performance.now() - startMs));
    timer = setTimeout(pollIfVisible, result.error ? DEFAULT_INTERVAL_MS : delayMs);
  }

  function pollIfVisible() {
    if (!document.hidden) void poll();
  }

  const unsubscribe = refreshCount.subscribe(() => void poll());
  document.addEventListener("visibilitychange", pollIfVisible);
  void poll();
  return () => {
    cancelRequest();
    unsubscribe();
    document.removeEventListener("visibilitychange", pollIfVisible);
    setDisconnected(false);
  };
}

/** Loads the API path and keeps it up to date. A null path loads nothing. */
export function useResource<T>(path: string | null, options: ResourceOptions = {}): Resource<T> {
  const { intervalMs, timeoutMs, keepPrevious } = options;
  const [state, setState] = useState<Resource<unknown>>({});

  useLayoutEffect(() => {
    if (path === null) return;
    return startPolling(path, { intervalMs, timeoutMs }, ({ data, error }) =>
      setState((previous) => {
        if (error) return { path, error, data: previous.path === path ? previous.data : cache.get(path)?.data };
        return previous.path === path && previous.data === data && !previous.error ? previous : { path, data };
      }),
    );
  }, [path, intervalMs, timeoutMs]);

  if (path === null) return {};
  if (state.path === path) return state as Resource<T>;
  if (cache.has(path)) return { path, data: cache.get(path)?.data as T };
  return keepPrevious ? { path: state.path, data: state.data as T } : {};
}

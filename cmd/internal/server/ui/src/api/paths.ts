export type Query = Record<string, string | number | boolean | null | undefined>;

/** Appends the entries of query to path, except those that are empty, false or absent. */
export function buildPath(path: string, query: Query = {}): string {
  const search = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) {
    if (value || value === 0) search.set(name, String(value));
  }
  return search.size > 0 ? `${path}?${search}` : path;
}

/** Returns the path of a run. It is the same in the UI and below /api. */
export function getRunPath(runId: string, suffix = "", query?: Query): string {
  return buildPath(`/runs/${encodeURIComponent(runId)}${suffix}`, query);
}

/** Returns the path of a flow. It is the same in the UI and below /api. */
export function getFlowPath(name: string, suffix = "", query?: Query): string {
  return buildPath(`/flow${suffix}`, { name, ...query });
}

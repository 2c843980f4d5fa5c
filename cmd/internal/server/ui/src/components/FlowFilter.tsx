import type { Flow } from "../api/types.ts";
import { useResource } from "../api/useResource.ts";
import { getPathWith, navigate, useUrl } from "../app/router.ts";
import { Select } from "./Select.tsx";

/** Sets the "flow" parameter of the page's URL. */
export function FlowFilter() {
  const { data: flows = [] } = useResource<Flow[]>("/flows", { intervalMs: 30_000 });
  return (
    <Select
      label="Flow"
      emptyLabel="All flows"
      value={useUrl().searchParams.get("flow") ?? ""}
      options={flows.map((flow) => flow.name)}
      onChange={(flow) => navigate(getPathWith({ flow, before: null }))}
    />
  );
}

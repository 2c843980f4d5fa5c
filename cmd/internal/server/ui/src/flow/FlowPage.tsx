import { getFlowPath } from "../api/paths.ts";
import type { Flow } from "../api/types.ts";
import { useResource } from "../api/useResource.ts";
import { Loaded } from "../components/Loaded.tsx";
import { useTitle } from "../hooks/useTitle.ts";
import { FlowGraph } from "./FlowGraph.tsx";
import { FlowHeader } from "./FlowHeader.tsx";
import { FlowHistory } from "./FlowHistory.tsx";
import { FlowState } from "./FlowState.tsx";
import { FlowSummary } from "./FlowSummary.tsx";

export function FlowPage({ name }: { name: string }) {
  useTitle(name);
  const resource = useResource<Flow>(getFlowPath(name, "", { steps: "false" }));
  return (
    <Loaded resource={resource}>
      {(flow) => (
        <>
          <FlowHeader flow={flow} />
          <FlowSummary flow={flow} />
          <FlowGraph flow={flow} />
          <FlowHistory flowName={name} />
          <FlowState flowName={name} />
        </>
      )}
    </Loaded>
  );
}

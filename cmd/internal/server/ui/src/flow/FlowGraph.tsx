import { useState } from "preact/hooks";
import { getFlowPath } from "../api/paths.ts";
import type { Flow, Graph } from "../api/types.ts";
import { useResource } from "../api/useResource.ts";
import { Fact, Facts } from "../components/Facts.tsx";
import { Loaded } from "../components/Loaded.tsx";
import { Section } from "../components/Section.tsx";
import { formatCount } from "../format/number.ts";
import { GraphView } from "../graph/GraphView.tsx";
import { GroupPanel } from "../graph/GroupPanel.tsx";
import { Panel } from "../graph/Panel.tsx";

/** The steps of a flow as declared, with the default values of its parameters. */
export function FlowGraph({ flow }: { flow: Flow }) {
  const hasGraph = !flow.incomplete && !flow.error;
  const resource = useResource<Graph>(hasGraph ? getFlowPath(flow.name, "/graph") : null, { intervalMs: 5000 });
  const [selectedKey, setSelectedKey] = useState<string>();
  if (flow.error) return null;

  const nodes = resource.data?.nodes ?? [];
  const selected = nodes.find((node) => node.key === selectedKey);
  const closePanel = () => setSelectedKey(undefined);
  const stepCount = resource.data && <small class="muted">{formatCount(resource.data.step_count, "step")}</small>;
  return (
    <div class="split flow-graph">
      <Section title="Graph" tools={stepCount}>
        {flow.incomplete ? (
          <p class="empty">The steps of this flow depend on its required parameters. Each run shows its graph.</p>
        ) : (
          <Loaded resource={resource}>
            {() =>
              nodes.length > 0 && (
                <GraphView nodes={nodes} selectedKey={selectedKey} onSelect={(node) => setSelectedKey(node.key)} />
              )
            }
          </Loaded>
        )}
      </Section>
      {selected?.step && (
        <Panel key={selected.key} title={selected.step.name} onClose={closePanel}>
          <Facts>
            <Fact name="Action">{selected.step.action}</Fact>
            <Fact name="Role">{selected.step.role}</Fact>
            <Fact name="Needs">
              {nodes
                .filter((node) => selected.needs.includes(node.key))
                .map((node) => node.label)
                .join(", ")}
            </Fact>
          </Facts>
        </Panel>
      )}
      {selected && !selected.step && (
        <GroupPanel
          key={selected.key}
          group={selected}
          path="/flow/steps"
          query={{ name: flow.name }}
          onClose={closePanel}
        />
      )}
    </div>
  );
}

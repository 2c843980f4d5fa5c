import { useLayoutEffect, useState } from "preact/hooks";
import { getRunPath } from "../api/paths.ts";
import type { GraphNode, RunGraph, StepDetail } from "../api/types.ts";
import { useResource } from "../api/useResource.ts";
import { getPathWith, replaceUrl, useUrl } from "../app/router.ts";
import { Counts } from "../components/Counts.tsx";
import { isActive } from "../format/status.ts";
import { GraphView } from "../graph/GraphView.tsx";
import { GroupPanel } from "../graph/GroupPanel.tsx";
import { Timeline } from "../graph/Timeline.tsx";
import { ScopeTrail } from "./ScopeTrail.tsx";
import { StepPanel } from "./StepPanel.tsx";

// The URL holds the state of this view, so that a link or the Back button restores it.
const selectStep = (step: string | null) => replaceUrl(getPathWith({ step, group: null }));
const selectGroup = (group: string) => replaceUrl(getPathWith({ step: null, group }));
const selectView = (view: string | null) => replaceUrl(getPathWith({ view }));
const openScope = (parent: string) => replaceUrl(getPathWith({ parent, step: null, group: null }));
const clearSelection = () => selectStep(null);

/** Returns the node that is the step, or the group or the ancestor that contains it. */
function findNode(nodes: GraphNode[], stepName: string, detail: StepDetail | undefined): GraphNode | undefined {
  return (
    nodes.find((node) => node.step?.name === stepName) ??
    nodes.find((node) => node.key === detail?.node) ??
    nodes.find((node) => node.step && stepName.startsWith(node.step.name + "/"))
  );
}

/** The graph or timeline of a run, with the panel of the selected step or group. */
export function RunSteps({ graph }: { graph: RunGraph }) {
  const { run, nodes, trail } = graph;
  const { searchParams } = useUrl();
  const scope = trail.at(-1) ?? "";
  const isTimeline = searchParams.get("view") === "timeline";
  const stepName = searchParams.get("step") ?? undefined;
  const group = nodes.find((node) => !node.step && node.key === searchParams.get("group"));
  const detailPath = stepName ? getRunPath(run.id, "/step", { step: stepName, files: "false" }) : null;
  const detail = useResource<StepDetail>(detailPath, { intervalMs: isActive(run.status) ? 1000 : 3000 });

  const [initialFailure] = useState(graph.first_failure);
  useLayoutEffect(() => {
    if (initialFailure && !location.search) selectStep(initialFailure);
  }, [initialFailure]);

  return (
    <div class="split">
      <section class="card" aria-label="Steps">
        <div class="row tools">
          <div class="tabs">
            <button aria-pressed={!isTimeline} onClick={() => selectView(null)}>
              Graph
            </button>
            <button aria-pressed={isTimeline} onClick={() => selectView("timeline")}>
              Timeline
            </button>
          </div>
          <ScopeTrail trail={trail} onOpen={openScope} />
          <span class="grow" />
          <Counts counts={graph.counts} />
        </div>
        {nodes.length === 0 ? (
          <p class="empty">This run has no steps.</p>
        ) : isTimeline ? (
          <Timeline
            runId={run.id}
            isRunActive={isActive(run.status)}
            scope={scope}
            selectedStep={stepName}
            onSelect={selectStep}
          />
        ) : (
          <GraphView
            key={scope}
            nodes={nodes}
            selectedKey={(stepName ? findNode(nodes, stepName, detail.data) : group)?.key}
            onSelect={(node) => (node.step ? selectStep(node.step.name) : selectGroup(node.key))}
          />
        )}
      </section>
      {stepName && (
        <StepPanel
          key={stepName}
          run={run}
          name={stepName}
          resource={detail}
          onOpenScope={openScope}
          onClose={clearSelection}
        />
      )}
      {group && (
        <GroupPanel
          key={group.key}
          group={group}
          path={getRunPath(run.id, "/steps")}
          query={{ parent: scope }}
          onSelect={selectStep}
          onClose={clearSelection}
        />
      )}
    </div>
  );
}

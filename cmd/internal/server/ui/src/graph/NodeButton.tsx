import type { GraphNode, StatusCounts } from "../api/types.ts";
import { Counts } from "../components/Counts.tsx";
import { Elapsed } from "../components/Elapsed.tsx";
import { StatusIcon } from "../components/StatusIcon.tsx";
import { NODE_WIDTH } from "./layout.ts";

/** Returns the counts of a group's members or of a step's children, or undefined for a plain step. */
function getInnerCounts({ step, counts }: GraphNode): StatusCounts | undefined {
  if (!step) return counts;
  return step.child_count ? step.counts : undefined;
}

/** A node with counts has room for two rows of them, so that its size does not change with its statuses. */
export function getNodeHeight(node: GraphNode): number {
  return getInnerCounts(node) ? 72 : 54;
}

function describeStep({ status, step }: GraphNode): string | undefined {
  if (step?.cached) return "cached";
  return status === "success" || status === "pending" ? step?.action : status;
}

interface Props {
  node: GraphNode;
  position: { left: number; top: number };
  isSelected: boolean;
  onSelect: (node: GraphNode) => void;
}

export function NodeButton({ node, position, isSelected, onSelect }: Props) {
  const counts = getInnerCounts(node);
  return (
    <button
      class={`node ${node.status} ${counts ? "group" : ""}`}
      style={{
        left: `${position.left}px`,
        top: `${position.top}px`,
        width: `${NODE_WIDTH}px`,
        height: `${getNodeHeight(node)}px`,
      }}
      title={node.label}
      aria-pressed={isSelected}
      onClick={() => onSelect(node)}
    >
      <StatusIcon status={node.status} />
      <span class="clip">{node.label}</span>
      {counts ? (
        <Counts counts={counts} isCompact />
      ) : (
        <small class="muted clip details">
          <span>{describeStep(node)}</span>
          <span>
            <Elapsed interval={node.step ?? node} />
          </span>
        </small>
      )}
    </button>
  );
}

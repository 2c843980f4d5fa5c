import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import type { GraphNode } from "../api/types.ts";
import { useElementWidth } from "../hooks/useElementWidth.ts";
import { computeLayout } from "./layout.ts";
import { getNodeHeight, NodeButton } from "./NodeButton.tsx";

/** The graph shrinks to avoid scrolling, but not below this factor, at which its text is still legible. */
const MIN_ZOOM = 0.72;

/** Centres the selected node if it is out of view. Unlike scrollIntoView, this does not scroll the page. */
function revealSelectedNode(canvas: HTMLElement) {
  const node = canvas.querySelector("[aria-pressed=true]")?.getBoundingClientRect();
  if (!node) return;
  const view = canvas.getBoundingClientRect();
  const getOffset = (start: "left" | "top", end: "right" | "bottom") =>
    node[start] < view[start] || node[end] > view[end] ? (node[start] + node[end] - view[start] - view[end]) / 2 : 0;
  canvas.scrollBy(getOffset("left", "right"), getOffset("top", "bottom"));
}

interface Props {
  /** At least one node. */
  nodes: GraphNode[];
  selectedKey: string | undefined;
  onSelect: (node: GraphNode) => void;
}

export function GraphView({ nodes, selectedKey, onSelect }: Props) {
  const canvas = useRef<HTMLDivElement>(null);
  const canvasWidth = useElementWidth(canvas);
  const layout = useMemo(() => computeLayout(nodes.map((node) => ({ ...node, height: getNodeHeight(node) }))), [nodes]);
  const zoom = Math.min(1, Math.max(MIN_ZOOM, (canvasWidth - 2) / layout.width));

  useLayoutEffect(() => {
    if (canvas.current) revealSelectedNode(canvas.current);
  }, [selectedKey, canvasWidth]);

  const nodesInTabOrder = nodes
    .map((node) => ({ node, position: layout.positions.get(node.key) ?? { left: 0, top: 0 } }))
    .sort((a, b) => a.position.left - b.position.left || a.position.top - b.position.top);
  return (
    <div class="canvas" ref={canvas}>
      <div class="graph" style={{ width: `${layout.width}px`, height: `${layout.height}px`, zoom: String(zoom) }}>
        <svg width={layout.width} height={layout.height} aria-hidden="true">
          {layout.edges.map(({ from, to, path }, index) => (
            <path key={index} d={path} class={from === selectedKey || to === selectedKey ? "selected" : undefined} />
          ))}
        </svg>
        {nodesInTabOrder.map(({ node, position }) => (
          <NodeButton
            key={node.key}
            node={node}
            position={position}
            isSelected={node.key === selectedKey}
            onSelect={onSelect}
          />
        ))}
      </div>
    </div>
  );
}

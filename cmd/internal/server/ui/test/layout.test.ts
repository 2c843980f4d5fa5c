import assert from "node:assert/strict";
import { test } from "node:test";
import { computeLayout, type LayoutNode, NODE_WIDTH } from "../src/graph/layout.ts";

/** Returns a reproducible graph of 90 nodes, in which each needs every stride-th node of the earlier columns. */
function createGraph(columnCount: number, stride: number): LayoutNode[] {
  const nodes: LayoutNode[] = [];
  for (let index = 0; index < 90; index++) {
    const column = Math.floor((index * columnCount) / 90);
    const needs = nodes.filter((node, other) => node.column < column && (other + index) % stride === 0);
    nodes.push({ key: `step-${index}`, column, needs: needs.map((node) => node.key), height: index % 4 ? 54 : 72 });
  }
  return nodes;
}

for (const [columnCount, stride] of [
  [1, 1],
  [2, 1],
  [9, 7],
  [90, 1],
]) {
  test(`nodes in ${columnCount} columns are inside the canvas and do not overlap`, () => {
    const nodes = createGraph(columnCount, stride);
    const layout = computeLayout(nodes);
    const boxes = nodes.map((node) => ({ ...node, ...(layout.positions.get(node.key) ?? assert.fail(node.key)) }));
    for (const box of boxes) {
      assert.ok(box.top >= 0 && box.top + box.height <= layout.height && box.left + NODE_WIDTH <= layout.width);
      const overlapping = boxes.filter(
        (other) => other.left === box.left && other.top >= box.top && other.top < box.top + box.height,
      );
      assert.deepEqual(overlapping, [box]);
    }
    assert.equal(layout.edges.length, nodes.flatMap((node) => node.needs).length);
  });
}

// A layered graph layout. The server assigns the columns; this module orders each column and routes the edges.

export const NODE_WIDTH = 176;
const COLUMN_GAP = 48;
const ROW_GAP = 18;
const MARGIN = 24;
const SWEEP_COUNT = 3;
const MAX_VIRTUAL_VERTICES = 400;

export interface LayoutNode {
  key: string;
  column: number;
  needs: string[];
  height: number;
}

export interface Layout {
  width: number;
  height: number;
  /** The top left corner of each node, by key. */
  positions: Map<string, { left: number; top: number }>;
  edges: { from: string; to: string; path: string }[];
}

/** A node, or a virtual vertex that reserves space for edges that cross its column. y is its centre. */
interface Vertex {
  column: number;
  height: number;
  y: number;
  predecessors: Vertex[];
  successors: Vertex[];
}

function createVertex(column: number, height: number): Vertex {
  return { column, height, y: 0, predecessors: [], successors: [] };
}

function getLeft(vertex: Vertex): number {
  return MARGIN + vertex.column * (NODE_WIDTH + COLUMN_GAP);
}

/** Links the vertices. Edges from the same node share their virtual vertices. */
function routeEdges(nodes: LayoutNode[], vertices: Map<string, Vertex>) {
  const virtualVertices = new Map<string, Vertex>();
  const routes = nodes.flatMap(({ key: to, needs }) =>
    needs.flatMap((from) => {
      const source = vertices.get(from);
      const target = vertices.get(to);
      if (!source || !target) return [];
      const hops: Vertex[] = [];
      for (let column = source.column + 1; column < target.column; column++) {
        const key = `${column} ${from}`;
        if (!virtualVertices.has(key) && virtualVertices.size < MAX_VIRTUAL_VERTICES) {
          virtualVertices.set(key, createVertex(column, 0));
        }
        const vertex = virtualVertices.get(key);
        if (vertex) hops.push(vertex);
      }
      hops.push(target);
      hops.forEach((vertex, index) => {
        const previous = hops[index - 1] ?? source;
        previous.successors.push(vertex);
        vertex.predecessors.push(previous);
      });
      return [{ from, to, source, hops }];
    }),
  );
  return { routes, virtualVertices: [...virtualVertices.values()] };
}

/** Moves each vertex to the barycentre of its neighbours, and then removes overlaps. */
function arrangeColumn(column: Vertex[], getNeighbours: (vertex: Vertex) => Vertex[]) {
  for (const vertex of column) {
    const neighbours = getNeighbours(vertex);
    if (neighbours.length > 0) vertex.y = neighbours.reduce((sum, { y }) => sum + y, 0) / neighbours.length;
  }
  column.sort((a, b) => a.y - b.y);
  removeOverlaps(column);
}

/** Merges overlapping vertices into blocks, and places each block at the mean position of its vertices. */
function removeOverlaps(column: Vertex[]) {
  const blocks: { vertices: Vertex[]; top: number; height: number }[] = [];
  for (const vertex of column) {
    const height = vertex.height + ROW_GAP;
    let block = { vertices: [vertex], top: vertex.y - height / 2, height };
    for (let above = blocks.at(-1); above && above.top + above.height > block.top; above = blocks.at(-1)) {
      blocks.pop();
      const vertices = [...above.vertices, ...block.vertices];
      const topSum = above.top * above.vertices.length + (block.top - above.height) * block.vertices.length;
      block = { vertices, top: topSum / vertices.length, height: above.height + block.height };
    }
    blocks.push(block);
  }
  for (const block of blocks) {
    let top = block.top;
    for (const vertex of block.vertices) {
      vertex.y = top + (vertex.height + ROW_GAP) / 2;
      top += vertex.height + ROW_GAP;
    }
  }
}

/** Returns the SVG path of an edge, including its arrowhead. */
function buildEdgePath(source: Vertex, hops: Vertex[]): string {
  const curves = hops.map((vertex, index) => {
    const left = getLeft(vertex);
    const controlX = left - COLUMN_GAP / 2;
    const endX = index === hops.length - 1 ? left - 1 : left + NODE_WIDTH;
    return `C${controlX} ${(hops[index - 1] ?? source).y} ${controlX} ${vertex.y} ${left - 6} ${vertex.y}H${endX}`;
  });
  return `M${getLeft(source) + NODE_WIDTH} ${source.y}${curves.join("")}m-5-4 5 4-5 4`;
}

/** Lays out nodes, which must not be empty. */
export function computeLayout(nodes: LayoutNode[]): Layout {
  const nodeVertices = new Map(nodes.map((node) => [node.key, createVertex(node.column, node.height)]));
  const { routes, virtualVertices } = routeEdges(nodes, nodeVertices);
  const vertices = [...nodeVertices.values(), ...virtualVertices].sort((a, b) => a.column - b.column);
  const columns = [...Map.groupBy(vertices, (vertex) => vertex.column).values()];

  columns.forEach(removeOverlaps);
  for (let sweep = 0; sweep < SWEEP_COUNT; sweep++) {
    for (const column of columns.toReversed()) arrangeColumn(column, (vertex) => vertex.successors);
    for (const column of columns) arrangeColumn(column, (vertex) => vertex.predecessors);
  }

  const minTop = Math.min(...vertices.map((vertex) => vertex.y - vertex.height / 2));
  for (const vertex of vertices) vertex.y += MARGIN - minTop;
  return {
    width: Math.max(...vertices.map(getLeft)) + NODE_WIDTH + MARGIN,
    height: Math.max(...vertices.map((vertex) => vertex.y + vertex.height / 2)) + MARGIN,
    positions: new Map(
      [...nodeVertices].map(([key, vertex]) => [key, { left: getLeft(vertex), top: vertex.y - vertex.height / 2 }]),
    ),
    edges: routes.map(({ from, to, source, hops }) => ({ from, to, path: buildEdgePath(source, hops) })),
  };
}

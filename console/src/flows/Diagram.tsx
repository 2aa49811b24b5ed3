// Draws a flow from left to right.

import { graphlib, layout } from "@dagrejs/dagre";
import { useMemo, useState } from "preact/hooks";
import { brief, rate } from "../ui/format";
import { useSize } from "../ui/hooks";
import { Icon } from "../ui/Icon";
import { Button } from "../ui/parts";
import { link } from "../ui/route";
import { moveAmongLinks } from "../ui/Sidebar";
import { type Graph, type Node, toneOf } from "./graph";
import type { Rates } from "./survey";

/** How far an edge runs straight on either side of where it passes a column of nodes. */
const PASSAGE = 80;
/** Fitting a large flow stops where its text can still be read. */
const LEAST_FIT = 0.7;

interface Point {
  x: number;
  y: number;
}

const roleOf = ({ kind }: Node) => (kind === "table" ? "stream" : kind);

/** Nodes of a role are as wide as the longest name among them needs, so that they line up. */
function sizeOf(node: Node, all: Node[]) {
  const longest = Math.max(...all.map((it) => (roleOf(it) === roleOf(node) ? it.name.length : 0)));
  const [least, padding, height] = node.kind === "topic" ? [90, 44, 32] : [176, 62, 56];
  return { width: Math.min(260, Math.max(least, Math.round(padding + 8.4 * longest))), height };
}

function arrange({ nodes, edges }: Graph) {
  const graph = new graphlib.Graph();
  graph.setGraph({ rankdir: "LR", nodesep: 18, ranksep: 42, marginx: 24, marginy: 24 });
  for (const node of nodes) graph.setNode(node.id, sizeOf(node, nodes));
  for (const { from, to } of edges) graph.setEdge(from, to, {});
  layout(graph);
  const box = (id: string): Point & ReturnType<typeof sizeOf> => graph.node(id);
  const paths = edges.map(({ from, to }) => {
    const [start, end] = [box(from), box(to)];
    const side = Math.sign(end.x - start.x) / 2;
    // Only an edge that passes other nodes needs the points in between.
    const between: Point[] = graph.edge(from, to).points.slice(2, -2);
    const points = [
      { x: start.x + side * start.width, y: start.y },
      ...between
        .filter((_, at) => at % 2 === 0)
        .flatMap(({ x, y }) => [-side, side].map((way) => ({ x: x + way * 2 * PASSAGE, y }))),
      { x: end.x - side * (end.width + 6), y: end.y },
    ];
    return { from, to, path: curveThrough(points) };
  });
  const { width = 0, height = 0 } = graph.graph();
  return { box, paths, width, height };
}

function curveThrough(points: Point[]) {
  const steps = points.map(({ x, y }, at) => {
    const before = points[at - 1];
    const middle = before && (before.x + x) / 2;
    return before ? `C${middle} ${before.y} ${middle} ${y} ${x} ${y}` : `M${x} ${y}`;
  });
  return steps.join("");
}

function Figures({ node, rates }: { node: Node; rates: Rates }) {
  const { id, kind, state, lag, rejected } = node;
  const isIdle = state !== undefined && state !== "RUNNING";
  return (
    <small>
      {isIdle || kind === "connector" ? (
        <span class="state">{state?.toLowerCase()}</span>
      ) : (
        <span>{rates.has(id) ? rate(rates.get(id)) : kind}</span>
      )}
      {lag !== undefined && <span>lag {brief(lag)}</span>}
      {rejected ? <span class="rejected">{brief(rejected)} rejected</span> : null}
    </small>
  );
}

export function Diagram({ flow, rates, current }: { flow: Graph; rates: Rates; current?: string }) {
  const shape = JSON.stringify([flow.nodes.map(({ id }) => id), flow.edges]);
  const { box, paths, width, height } = useMemo(() => arrange(flow), [shape]);
  const [frame, room] = useSize<HTMLDivElement>();
  const [chosen, setZoom] = useState<number>();
  const zoom = chosen ?? Math.max(LEAST_FIT, Math.min(1, room.width / width, room.height / height));
  const isBusy = (id: string) => (rates.get(id) ?? 0) > 0;
  const isStill = (id: string) => rates.get(id) === 0;

  const inOrder = [...flow.nodes].sort(
    (a, b) => box(a.id).x - box(b.id).x || box(a.id).y - box(b.id).y,
  );
  return (
    <div class="diagram" ref={frame}>
      <div class="diagram-scroller">
        <nav
          aria-label="Graph"
          onKeyDown={moveAmongLinks}
          style={{ width: `${width}px`, height: `${height}px`, zoom }}
        >
          <svg width={width} height={height} aria-hidden="true">
            <marker
              id="arrow"
              viewBox="0 0 8 8"
              refX="5"
              refY="4"
              markerWidth="5"
              markerHeight="5"
              orient="auto"
            >
              <path d="M0 0 8 4 0 8z" />
            </marker>
            {paths.map(({ from, to, path }) => {
              const flows = [from, to].some(isBusy) && ![from, to].some(isStill);
              return <path key={from + to} d={path} class={`edge ${flows ? "busy" : ""}`} />;
            })}
          </svg>
          {inOrder.map((node) => {
            const { x, y, width, height } = box(node.id);
            const [left, top] = [x - width / 2, y - height / 2];
            return (
              <a
                key={node.id}
                class={`node node-${node.kind} ${toneOf(node)}`}
                href={link("flows", { node: node.id })}
                title={`${node.kind} ${node.name}`}
                aria-current={node.id === current}
                style={{
                  translate: `${left}px ${top}px`,
                  width: `${width}px`,
                  height: `${height}px`,
                }}
              >
                <Icon name={node.kind} />
                <span>
                  <b>{node.name}</b>
                  {node.kind !== "topic" && <Figures node={node} rates={rates} />}
                </span>
              </a>
            );
          })}
        </nav>
      </div>
      <div class="zoom">
        <Button icon="minus" title="Zoom out" onClick={() => setZoom(Math.max(0.2, zoom / 1.25))} />
        <Button icon="fit" title="Fit" onClick={() => setZoom(undefined)} />
        <Button icon="plus" title="Zoom in" onClick={() => setZoom(Math.min(2, zoom * 1.25))} />
      </div>
    </div>
  );
}

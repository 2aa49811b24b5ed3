// What a server runs, as a graph. Its connected parts are the flows.

import type { Connector, Query, Source } from "../api/entities";
import { PROCESSING_LOG } from "../api/statements";

interface Common {
  id: string;
  name: string;
  /** How many rows have passed it, from which two graphs give a rate. */
  total?: number;
  lag?: number;
  rejected?: number;
  /** Such as RUNNING, for what runs. */
  state?: string;
  error?: string;
}

export type Node = Common &
  (
    | { kind: "topic" }
    | { kind: "stream" | "table"; source: Source }
    | { kind: "query"; query: Query }
    | { kind: "connector"; connector: Connector }
  );

interface Edge {
  from: string;
  to: string;
}

export interface Graph {
  nodes: Node[];
  edges: Edge[];
}

const sum = (figures: number[]) => figures.reduce((a, b) => a + b, 0);

function statistic({ clusterStatistics, clusterErrorStats }: Source, name: string) {
  return [...clusterStatistics, ...clusterErrorStats].find((it) => it.name === name)?.value;
}

export function graphOf(sources: Source[], connectors: Connector[]): Graph {
  const [nodes, edges] = [new Map<string, Node>(), new Map<string, Edge>()];
  const add = (node: Node) => {
    nodes.set(node.id, node);
    return node.id;
  };
  const join = (from: string, to: string) => edges.set(JSON.stringify([from, to]), { from, to });

  const progress = sources.flatMap((source) => source.queryOffsetSummaries);
  const ends = new Map<string, number>();
  for (const { kafkaTopic, offsets } of progress.flatMap((it) => it.topicSummaries)) {
    const end = sum(offsets.map((it) => it.logEndOffset));
    ends.set(kafkaTopic, Math.max(end, ends.get(kafkaTopic) ?? 0));
  }
  const topic = (name: string) => add({ kind: "topic", id: `topic:${name}`, name });
  const query = (query: Query) => {
    const own = progress.find(({ groupId }) => groupId.endsWith(`query_${query.id}`));
    const offsets = own?.topicSummaries.flatMap((it) => it.offsets);
    return add({
      kind: "query",
      id: `query:${query.id}`,
      name: query.id,
      query,
      state: query.state,
      error: query.queryErrors?.[0]?.errorMessage,
      total: offsets && sum(offsets.map((it) => it.consumerOffset)),
      lag: offsets && sum(offsets.map((it) => Math.max(0, it.logEndOffset - it.consumerOffset))),
    });
  };

  const uses = new Map<string, number>();
  for (const name of [...sources.map((it) => it.topic), ...connectors.flatMap((it) => it.topics)]) {
    uses.set(name, (uses.get(name) ?? 0) + 1);
  }
  for (const source of sources) {
    const { name, readQueries } = source;
    if (name === PROCESSING_LOG && readQueries.length === 0) continue;
    const writers = source.writeQueries.filter(({ sinks }) => sinks.includes(name));
    const isMade = writers.some(({ queryString }) => queryString === source.statement);
    const id = add({
      kind: source.type === "STREAM" ? "stream" : "table",
      id: `source:${name}`,
      name,
      source,
      total: isMade ? statistic(source, "total-messages") : ends.get(source.topic),
      rejected: statistic(source, "failed-messages"),
    });
    for (const writer of writers) join(query(writer), id);
    for (const reader of readQueries) join(id, query(reader));
    // The topic of a step in the middle of a flow is left out, unless something else is on it.
    if (!isMade) join(topic(source.topic), id);
    else if (readQueries.length === 0 || uses.get(source.topic) !== 1)
      join(id, topic(source.topic));
  }

  for (const connector of connectors) {
    const { name, type, tasks, connector: whole } = connector.status;
    const worst = [whole, ...tasks].find(({ state }) => state !== "RUNNING") ?? whole;
    const error = [whole, ...tasks].find(({ trace }) => trace)?.trace;
    const id = add({
      kind: "connector",
      id: `connector:${name}`,
      name,
      connector,
      state: worst.state,
      error,
    });
    for (const each of connector.topics.map(topic)) {
      if (type === "source") join(id, each);
      else join(each, id);
    }
  }
  return { nodes: [...nodes.values()], edges: [...edges.values()] };
}

/** The connected parts. In each, a node comes after those that feed it, as far as cycles allow. */
export function partsOf({ nodes, edges }: Graph): Graph[] {
  const links = new Map(
    nodes.map((node) => [node.id, { node, in: [] as Edge[], out: [] as Edge[] }]),
  );
  for (const edge of edges) {
    links.get(edge.to)?.in.push(edge);
    links.get(edge.from)?.out.push(edge);
  }
  const [parts, placed] = [[] as Graph[], new Set<string>()];
  for (const { id } of nodes) {
    if (placed.has(id)) continue;
    // A set's iterator also meets what is added on the way.
    const members = new Set([id]);
    for (const member of members) {
      for (const { from } of links.get(member)?.in ?? []) members.add(from);
      for (const { to } of links.get(member)?.out ?? []) members.add(to);
    }
    const part: Graph = { nodes: [], edges: [] };
    const place = (member: string) => {
      const link = links.get(member);
      if (!link || placed.has(member)) return;
      placed.add(member);
      for (const { from } of link.in) place(from);
      part.nodes.push(link.node);
      part.edges.push(...link.in);
    };
    members.forEach(place);
    parts.push(part);
  }
  return parts;
}

export const sourcesOf = (nodes: Node[]) =>
  nodes.flatMap((it) => ("source" in it ? [it.source] : []));

export function toneOf({ state, error }: Node) {
  if (error || state === "ERROR" || state === "FAILED") return "bad";
  return state === undefined ? "plain" : state === "RUNNING" ? "good" : "warn";
}

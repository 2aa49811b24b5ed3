// Flows' names and descriptions. They are rows of an ordinary table, so that they are shared by a
// cluster and guarded by its roles. Each is kept under the id of one of its flow's nodes.

import { readQuery } from "../api/rows";
import { toText } from "../api/values";
import { quoteString } from "../sql/quote";
import type { Graph } from "./graph";

export const LABELS = "WASMILL_FLOWS";

export interface Label {
  name: string;
  description: string;
}

export interface Flow extends Graph, Label {
  /** The nodes under which a new label must be written. */
  anchors: [string, ...string[]];
}

export async function readLabels(signal: AbortSignal) {
  const labels = new Map<string, Label>();
  const sql = `SELECT NODE, NAME, DESCRIPTION FROM ${LABELS};`;
  await readQuery(
    sql,
    {
      begin() {},
      row([node, name, description]) {
        labels.set(toText(node), { name: toText(name), description: toText(description ?? "") });
        return true;
      },
    },
    signal,
  );
  return labels;
}

export function labelled(part: Graph, labels = new Map<string, Label>()): Flow {
  const first = part.nodes.find((node) => "source" in node) ?? part.nodes[0];
  const [anchor = first?.id ?? "", ...others] = part.nodes
    .map(({ id }) => id)
    .filter((id) => labels.has(id));
  const label = labels.get(anchor) ?? { name: first?.name ?? "", description: "" };
  return { ...part, ...label, anchors: [anchor, ...others] };
}

export function labelling({ anchors }: Flow, { name, description }: Label, serviceId: string) {
  const topic = quoteString(`${serviceId}wasmill_flows`);
  const row = (anchor: string) => [anchor, name, description].map(quoteString).join(", ");
  return [
    `CREATE TABLE IF NOT EXISTS ${LABELS} (NODE STRING PRIMARY KEY, NAME STRING, DESCRIPTION STRING)`,
    `  WITH (KAFKA_TOPIC = ${topic}, KEY_FORMAT = 'KAFKA', VALUE_FORMAT = 'JSON', PARTITIONS = 1);`,
    ...anchors.map((anchor) => `INSERT INTO ${LABELS} VALUES (${row(anchor)});`),
  ].join("\n");
}

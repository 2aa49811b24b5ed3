// One node of a flow: what it is, what it holds, and what can be done to it.

import { useState } from "preact/hooks";
import { type Source, typeName } from "../api/entities";
import { watchLink } from "../query/watch";
import { Grid } from "../results/Grid";
import { quoteName } from "../sql/quote";
import { Sql } from "../sql/Sql";
import { change, open } from "../ui/Dialog";
import { count, rate } from "../ui/format";
import { useAction } from "../ui/hooks";
import { Icon } from "../ui/Icon";
import { Badge, Button, Facts, Problem, Switch, Table } from "../ui/parts";
import { link } from "../ui/route";
import { DestinationDialog } from "./DestinationDialog";
import { DropDialog } from "./dialogs";
import { type Node, sourcesOf, toneOf } from "./graph";
import type { Flow } from "./labels";
import { OriginDialog } from "./OriginDialog";
import { useRecords, useRows } from "./samples";
import { statementOf } from "./script";

const Records = ({ topic }: { topic: string }) => <Grid result={useRecords(topic)} />;
const Rows = ({ name }: { name: string }) => <Grid result={useRows(name)} />;

function Schema({ source: { fields, timestamp } }: { source: Source }) {
  const rows = fields.map(({ name, schema, type }) => [
    <code>{name}</code>,
    <code class="sql-type">{typeName(schema)}</code>,
    type ? <Badge>{type.toLowerCase()}</Badge> : name === timestamp && <Badge>event time</Badge>,
  ]);
  return <Table columns={["Column", "Type", "Role"]} rows={rows} />;
}

export function Inspector({
  node,
  flow,
  perSecond,
}: {
  node: Node;
  flow: Flow;
  perSecond?: number;
}) {
  const { isBusy, error, act } = useAction();
  const sources = sourcesOf(flow.nodes);
  const sink =
    node.kind === "query" ? sources.find(({ name }) => node.query.sinks.includes(name)) : undefined;
  const source = "source" in node ? node.source : sink;
  const sql = statementOf(node);
  const tabs = [
    sql && "SQL",
    source && "Schema",
    (source || node.kind === "topic") && "Sample",
  ].filter((tab): tab is string => Boolean(tab));
  const [tab = tabs[0] ?? "", setTab] = useState<string>();

  const control = (verb: string) => () => act(() => change(`${verb} ${quoteName(node.name)};`));
  const writers = source?.writeQueries ?? [];
  const errorsLink = link("errors", { query: writers.length === 1 ? writers[0]?.id : undefined });
  return (
    <section class="inspector" aria-label="Details">
      <header class="toolbar">
        <Icon name={node.kind} />
        <h2>{node.name}</h2>
        <Badge tone={toneOf(node)}>{node.state?.toLowerCase() ?? node.kind}</Badge>
        <span class="spacer" />
        {node.kind === "query" &&
          (node.state === "RUNNING" ? (
            <Button icon="pause" disabled={isBusy} onClick={control("PAUSE")}>
              Pause
            </Button>
          ) : (
            <Button icon="play" disabled={isBusy} onClick={control("RESUME")}>
              Resume
            </Button>
          ))}
        {source && (
          <a class="button" href={watchLink(source)}>
            <Icon name="chart" />
            Watch
          </a>
        )}
        {"source" in node && (
          <Button
            icon="plus"
            onClick={() => open(<DestinationDialog sources={sources} first={node.source} />)}
          >
            Send on
          </Button>
        )}
        {node.kind === "topic" ? (
          <Button icon="plus" onClick={() => open(<OriginDialog topic={node.name} />)}>
            Read as a stream
          </Button>
        ) : (
          <Button icon="trash" onClick={() => open(<DropDialog node={node} />)}>
            Drop
          </Button>
        )}
        <a
          class="button quiet square"
          title="Close"
          href={link("flows", { flow: flow.anchors[0] })}
        >
          <Icon name="close" />
        </a>
      </header>
      <Problem>{error ?? node.error}</Problem>
      <div class="inspector-body">
        <Facts
          of={{
            Rate: node.total !== undefined && rate(perSecond),
            Lag: node.lag !== undefined && count(node.lag),
            Rejected: node.rejected ? (
              <a class="failures" href={errorsLink}>
                {count(node.rejected)}
              </a>
            ) : undefined,
            Topic: source?.topic,
            Partitions: source?.partitions,
            Format: source?.valueFormat,
            Window: source?.windowType?.toLowerCase(),
            Class: node.kind === "connector" && node.connector.connectorClass.split(".").at(-1),
          }}
        />
        <div class="inspector-tabs">
          <Switch label="Part" choices={tabs} value={tab} onChange={setTab} />
          <div>
            {tab === "SQL" && <Sql text={sql} />}
            {tab === "Schema" && source && <Schema source={source} />}
            {tab === "Sample" &&
              (source ? <Rows name={source.name} /> : <Records topic={node.name} />)}
          </div>
        </div>
      </div>
    </section>
  );
}

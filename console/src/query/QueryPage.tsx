// The editor, and the rows of what it runs.

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { describeSources, listFunctions } from "../api/statements";
import { Editor } from "../sql/Editor";
import { isLoneQuery, split } from "../sql/split";
import { useLoad } from "../ui/hooks";
import { announce } from "../ui/Notice";
import { Button, Empty, Problem, Search, Switch } from "../ui/parts";
import { link, type Parameters } from "../ui/route";
import { Entry, Group, Sidebar } from "../ui/Sidebar";
import { useWatched } from "../ui/shared";
import { Output } from "./Output";
import { Run } from "./run";
import { watchLink } from "./watch";

/** The editor's text outlasts a visit to another page. */
let draft = "";

const RUN_KEYS = /Mac|iP/.test(navigator.platform) ? "⌘↵" : "Ctrl+↵";

interface LastRun {
  run?: Run;
  number: number;
  /** What the editor had then, in which a fault has its place. */
  ranText?: string;
}

export function QueryPage({ parameters }: { parameters: Parameters }) {
  const [text, setText] = useState(parameters.sql ?? draft);
  /** What a link to the present rows has. */
  const [view, setView] = useState(parameters);
  const [{ run, number, ranText }, setRun] = useState<LastRun>({ number: 0 });
  const [filter, setFilter] = useState("");
  const selection = useRef({ from: 0, to: 0 });
  const sources = useLoad("sources", describeSources, 10_000);
  const functions = useLoad("functions", listFunctions);
  useWatched(run);
  draft = text;

  const start = (whole: string, next: Parameters, from = 0, to = whole.length) => {
    const script = whole.slice(from, to);
    const statements = split(script).map((it) => ({ ...it, from: it.from + from }));
    const properties = { "auto.offset.reset": next.from === "now" ? "latest" : "earliest" };
    setRun({ run: new Run(statements, properties), number: number + 1, ranText: whole });
    // Other statements may hold passwords, which the browser's history must not.
    show({ ...next, sql: isLoneQuery(script) ? script : undefined });
  };
  const show = (next: Parameters) => {
    setView(next);
    history.replaceState(null, "", link("query", next.sql ? next : {}));
  };
  const runEditor = () => {
    const { from, to } = selection.current;
    if (from < to) start(text, view, from, to);
    else start(text, view);
  };

  // A plain effect would never run, and so never stop the query, if the page were left at once.
  useLayoutEffect(() => () => run?.stop(), [run]);
  useLayoutEffect(() => {
    const { sql } = parameters;
    if (sql === undefined) return;
    setText(sql);
    // Anyone can send a link, so one runs unasked only if it can change nothing.
    if (isLoneQuery(sql)) start(sql, parameters);
    else {
      setRun({ number });
      setView({});
    }
  }, [parameters]);

  const share = async () => {
    show(view);
    // A page from plain HTTP on a network has no clipboard.
    const copied = await navigator.clipboard?.writeText(location.href).then(
      () => true,
      () => false,
    );
    announce(copied ? "Link copied" : "Copy the link from the address bar");
  };

  const listed = (sources.value ?? []).filter(({ name }) =>
    name.toLowerCase().includes(filter.toLowerCase()),
  );
  const entries = (type: "STREAM" | "TABLE") =>
    listed
      .filter((source) => source.type === type)
      .map((source) => (
        <Entry
          key={source.name}
          href={watchLink(source)}
          name={source.name}
          icon={type === "STREAM" ? "stream" : "table"}
          isCurrent={watchLink(source) === link("query", { sql: view.sql })}
          isSkipped={source !== listed[0]}
        />
      ));
  const isFromLink = !run && parameters.sql === text && text !== "" && !isLoneQuery(text);

  return (
    <>
      <Sidebar
        label="Streams and tables"
        top={<Search label="Find a stream or table" value={filter} onChange={setFilter} />}
      >
        <Problem>{sources.error}</Problem>
        <Group title="Streams">{entries("STREAM")}</Group>
        <Group title="Tables">{entries("TABLE")}</Group>
      </Sidebar>
      <main class="query">
        <section class="card" aria-label="Editor">
          <Editor
            text={text}
            onChange={setText}
            onRun={runEditor}
            onSelect={(from, to) => Object.assign(selection.current, { from, to })}
            catalog={{ sources: sources.value ?? [], functions: functions.value ?? [] }}
            fault={text === ranText ? run?.fault : undefined}
          />
          <div class="toolbar">
            <Button tone="primary" icon="play" onClick={runEditor}>
              Run <kbd>{RUN_KEYS}</kbd>
            </Button>
            <Button icon="stop" disabled={!run?.isRunning} onClick={() => run?.stop()}>
              Stop
            </Button>
            <Switch
              label="Where queries start"
              choices={[
                ["start", "From the start"],
                ["now", "From now"],
              ]}
              value={view.from ?? "start"}
              onChange={(from) => show({ ...view, from })}
            />
            <span class="spacer" />
            <Button tone="quiet" icon="link" disabled={!view.sql} onClick={share}>
              Share
            </Button>
          </div>
        </section>
        <section class="card" aria-label="Output">
          {run ? (
            <Output key={number} run={run} view={view} onView={(it) => show({ ...view, ...it })} />
          ) : isFromLink ? (
            <Empty icon="shield" title="This link has not been run">
              It holds more than a query, so it may change things. Read it before you run it.
            </Empty>
          ) : (
            <Empty icon="chart" title="Watch your data move">
              Pick a stream or a table on the left, or write any SQL and run it.
            </Empty>
          )}
        </section>
      </main>
    </>
  );
}

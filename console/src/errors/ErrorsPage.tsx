// Queries that have stopped, and the records that queries have rejected, by query and cause.

import { useMemo, useState } from "preact/hooks";
import type { Query } from "../api/entities";
import { entities } from "../api/statements";
import { Grid } from "../results/Grid";
import { quoteName } from "../sql/quote";
import { open, StatementDialog } from "../ui/Dialog";
import { brief, count, counted, time } from "../ui/format";
import { useLoad } from "../ui/hooks";
import { Badge, Button, Empty, Problem, Section, Switch } from "../ui/parts";
import { link, type Parameters } from "../ui/route";
import { Entry, Group, Sidebar } from "../ui/Sidebar";
import { type Cause, useCauses, useEntries } from "./log";

const MAX_LISTED = 100;
const SPANS = [
  ["1", "Hour"],
  ["24", "Day"],
  ["168", "Week"],
  ["Infinity", "All"],
] as const;

function Stopped({ query: { id, queryErrors } }: { query: Query }) {
  const resume = (skip: string, note: string) => () =>
    open(
      <StatementDialog title={`Resume ${id}`} verb="Resume" sql={`RESUME ${quoteName(id)}${skip};`}>
        <p>{note}</p>
      </StatementDialog>,
    );
  return (
    <div class="card">
      <div class="toolbar">
        <a href={link("flows", { node: `query:${id}` })}>{id}</a>
        <span class="spacer" />
        <Button icon="play" onClick={resume("", "It tries again from its last commit.")}>
          Try again
        </Button>
        <Button
          onClick={resume(" SKIP", "It goes past what stopped it, which is logged and left out.")}
        >
          Skip
        </Button>
      </div>
      <Problem>{queryErrors?.[0]?.errorMessage}</Problem>
    </div>
  );
}

const Entries = ({ cause, since }: { cause: Cause; since: number }) => (
  <Grid result={useEntries(cause, since)} />
);

function CauseRow({ cause, since, most }: { cause: Cause; since: number; most: number }) {
  const [isOpen, setOpen] = useState(false);
  return (
    <details class="cause" onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <span class="cause-count">
          <b>{count(cause.entries)}</b>
          <i style={{ width: `${(100 * cause.entries) / most}%` }} />
        </span>
        <span class="entry-text">
          <b>{cause.latest}</b>
          <small>
            {cause.query} · last at {time(cause.time - (cause.time % 1000))} UTC
          </small>
        </span>
      </summary>
      {isOpen && <Entries cause={cause} since={since} />}
    </details>
  );
}

export function ErrorsPage({ parameters: { query } }: { parameters: Parameters }) {
  const [hours, setHours] = useState("24");
  const since = useMemo(() => Math.max(0, Date.now() - Number(hours) * 3_600_000), [hours]);
  const { result, causes } = useCauses(since);
  const queries = useLoad(
    "queries",
    (signal) => entities<[{ queries: Query[] }]>("SHOW QUERIES;", signal),
    2000,
  );
  const stopped = queries.value?.[0].queries.filter(({ state }) => state === "ERROR") ?? [];

  const totals = new Map(stopped.map(({ id }) => [id, 0]));
  for (const { query, entries } of causes) totals.set(query, (totals.get(query) ?? 0) + entries);
  const isShown = (id: string) => query === undefined || id === query;
  const shown = causes.filter((cause) => isShown(cause.query));
  const shownStopped = stopped.filter(({ id }) => isShown(id));
  const entries = shown.reduce((sum, cause) => sum + cause.entries, 0);

  return (
    <>
      <Sidebar label="Queries">
        <Entry
          href={link("errors")}
          name="All queries"
          icon="errors"
          isCurrent={query === undefined}
        />
        <Group title="By query">
          {[...totals].slice(0, MAX_LISTED).map(([id, total]) => (
            <Entry
              key={id}
              href={link("errors", { query: id })}
              name={id}
              aside={
                stopped.some((it) => it.id === id) ? (
                  <Badge tone="bad">stopped</Badge>
                ) : (
                  <small>{brief(total)}</small>
                )
              }
              isCurrent={id === query}
              isSkipped
            />
          ))}
        </Group>
      </Sidebar>
      <main class="document">
        <article>
          <header class="heading">
            <div>
              <h1>{query ?? "Errors"}</h1>
              <p>
                {counted(entries, "rejected record")}, of {counted(shown.length, "cause")}
              </p>
            </div>
            <Switch label="Since the last" choices={[...SPANS]} value={hours} onChange={setHours} />
          </header>
          <Problem>{result.error ?? queries.error}</Problem>
          {shownStopped.length > 0 && (
            <Section title="Stopped queries">
              {shownStopped.map((it) => (
                <Stopped key={it.id} query={it} />
              ))}
            </Section>
          )}
          {shown.length > 0 && (
            <Section
              title={shown.length > MAX_LISTED ? `The ${MAX_LISTED} commonest causes` : "Causes"}
            >
              <div class="card">
                {shown.slice(0, MAX_LISTED).map((cause) => (
                  <CauseRow
                    key={`${cause.query}\n${cause.kind}`}
                    cause={cause}
                    since={since}
                    most={shown[0]?.entries ?? 1}
                  />
                ))}
              </div>
            </Section>
          )}
          {result.state === "reading" && shown.length + shownStopped.length === 0 && (
            <Empty icon="check" title="Nothing has gone wrong">
              A record that a query can't read, compute or write shows up here as it happens.
            </Empty>
          )}
        </article>
      </main>
    </>
  );
}

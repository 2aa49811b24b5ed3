// Every function, with its docs and what it has cost.

import { useState } from "preact/hooks";
import type { FunctionDescription, FunctionSummary } from "../api/entities";
import { describeFunctions, listFunctions } from "../api/statements";
import { quoteName } from "../sql/quote";
import { JavaScript, Sql } from "../sql/Sql";
import { open, StatementDialog } from "../ui/Dialog";
import { abridged, brief, bytes, count, duration } from "../ui/format";
import { useLoad } from "../ui/hooks";
import { Badge, Button, Facts, Problem, Search, Section, Table } from "../ui/parts";
import { link, type Parameters } from "../ui/route";
import { Entry, Group, Sidebar } from "../ui/Sidebar";
import { Callers } from "./Callers";
import { Signatures } from "./Signatures";
import { Trial } from "./Trial";
import { UploadDialog } from "./UploadDialog";

const GROUPS = ["Your own", "From packages", "Built in"] as const;

const LANGUAGES = { SQL: "SQL", JAVASCRIPT: "JavaScript" };

const groupOf = ({ name, builtIn }: FunctionSummary) =>
  GROUPS[builtIn ? 2 : name.includes(".") ? 1 : 0];

function costOf({ rows, seconds, fuel, failures }: FunctionDescription["usage"][number]) {
  return {
    Rows: count(rows),
    "Time a row": rows > 0 ? duration(seconds / rows) : "–",
    "Fuel a row": rows > 0 ? brief(fuel / rows) : "–",
    Failures:
      failures > 0 ? (
        <a class="failures" href={link("errors")}>
          {count(failures)}
        </a>
      ) : (
        "0"
      ),
  };
}

function Details({ summary }: { summary: FunctionSummary }) {
  const { name, type } = summary;
  const { value, error } = useLoad(name, (signal) => describeFunctions([name], signal), 2000);
  const found = value?.[0];
  if (!found) return <Problem>{error}</Problem>;
  const { usage, language, body, resources } = found;
  // A function in SQL becomes part of its caller, and so has no limits of its own.
  const limits = language === "SQL" ? null : found.limits;
  const Source = language === "SQL" ? Sql : JavaScript;
  const group = groupOf(summary);
  const drop = () =>
    open(
      <StatementDialog
        title={`Drop ${name}`}
        verb="Drop"
        sql={`DROP FUNCTION ${quoteName(name)};`}
        isDangerous
      />,
    );
  const versions = usage.map((used) => [
    <>
      <code title={used.module}>{abridged(used.module)}</code>{" "}
      {used.module === found.path && <Badge tone="good">present</Badge>}
    </>,
    ...Object.values(costOf(used)),
  ]);
  const facts = [
    `${type.toLowerCase()} function${language ? ` in ${LANGUAGES[language]}` : ""}`,
    limits && `${bytes(limits.memory)} of memory`,
    limits && `${brief(limits.fuel)} fuel`,
    resources.length > 0 && `carries ${resources.join(", ")}`,
  ];
  return (
    <article>
      <header class="heading">
        <div>
          <h1>{name}</h1>
          <p>{facts.filter(Boolean).join(" · ")}</p>
        </div>
        {group === "From packages" && (
          <a class="button" href={link("marketplace", { name: found.package ?? "" })}>
            {found.package} {found.version}
          </a>
        )}
        {group === "Your own" && (
          <Button icon="trash" onClick={drop}>
            Drop
          </Button>
        )}
      </header>
      <Problem>{error}</Problem>
      <div class="card">
        <Signatures overloads={found.functions} />
      </div>
      {body !== null && (
        <Section title="Source">
          <div class="card function-source">
            <Source text={body.replace(/^\s*\n|^ +/, "").trimEnd()} />
          </div>
        </Section>
      )}
      <Section title="Try it">
        <Trial of={found} />
      </Section>
      {usage[0] && (
        <Section title="Cost since this server started">
          <Facts class="figures" of={costOf(usage[0])} />
        </Section>
      )}
      {usage[0] && !summary.builtIn && !language && (
        <Section title="Versions">
          <div class="card">
            <Table columns={["Module", ...Object.keys(costOf(usage[0]))]} rows={versions} />
          </div>
        </Section>
      )}
      <Callers of={found.queryVersions} />
    </article>
  );
}

export function FunctionsPage({ parameters }: { parameters: Parameters }) {
  const { value: all = [], error } = useLoad("functions", listFunctions, 10_000);
  const [filter, setFilter] = useState("");
  const inOrder = GROUPS.flatMap((group) => all.filter((it) => groupOf(it) === group));
  const current = all.find(({ name }) => name === parameters.name) ?? inOrder[0];
  const words = filter.toLowerCase().split(/\s+/);
  const listed = inOrder.filter(({ name, description }) =>
    words.every((word) => `${name} ${description}`.toLowerCase().includes(word)),
  );
  return (
    <>
      <Sidebar
        label="Functions"
        top={
          <>
            <Button icon="upload" onClick={() => open(<UploadDialog existing={all} />)}>
              Upload a module
            </Button>
            <Search label="Find a function" value={filter} onChange={setFilter} />
          </>
        }
      >
        {GROUPS.map((group) => (
          <Group key={group} title={group}>
            {listed
              .filter((it) => groupOf(it) === group)
              .map((it) => (
                <Entry
                  key={it.name}
                  href={link("functions", { name: it.name })}
                  name={it.name}
                  aside={it.type !== "SCALAR" && <small>{it.type.toLowerCase()}</small>}
                  isCurrent={it === current}
                  isSkipped={it !== listed[0]}
                />
              ))}
          </Group>
        ))}
      </Sidebar>
      <main class="document">
        <Problem>{error}</Problem>
        {current && <Details key={current.name} summary={current} />}
      </main>
    </>
  );
}

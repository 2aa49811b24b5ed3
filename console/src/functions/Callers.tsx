// The queries that call some functions, each with the version that it has.

import type { QueryVersion } from "../api/entities";
import { quoteName } from "../sql/quote";
import { open, StatementDialog } from "../ui/Dialog";
import { abridged } from "../ui/format";
import { Badge, Button, Section, Table } from "../ui/parts";
import { link } from "../ui/route";

export function Callers({ of: callers }: { of: QueryVersion[] }) {
  const upgrade = (id: string) =>
    open(
      <StatementDialog
        title={`Upgrade ${id}`}
        verb="Upgrade"
        sql={`ALTER QUERY ${quoteName(id)} UPGRADE FUNCTIONS;`}
      >
        <p>A query keeps the versions that it started with. This moves it to the present ones.</p>
      </StatementDialog>,
    );
  const rows = callers.map(({ query, version, digest, current }) => [
    <a href={link("flows", { node: `query:${query}` })}>{query}</a>,
    <>
      {version} <code title={digest}>{abridged(digest)}</code>
    </>,
    current ? (
      <Badge tone="good">present</Badge>
    ) : (
      <Button onClick={() => upgrade(query)}>Use the present version</Button>
    ),
  ]);
  return callers.length === 0 ? null : (
    <Section title="Called by">
      <div class="card">
        <Table columns={[]} rows={rows} />
      </div>
    </Section>
  );
}

// The queries that call some functions.

import { quoteName } from "../sql/quote";
import { open, StatementDialog } from "../ui/Dialog";
import { Button, Section, Table } from "../ui/parts";
import { link } from "../ui/route";

export function Callers({ ids, canUpgrade }: { ids: string[]; canUpgrade: boolean }) {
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
  const rows = ids.map((id) => [
    <a href={link("flows", { node: `query:${id}` })}>{id}</a>,
    canUpgrade && <Button onClick={() => upgrade(id)}>Use the present version</Button>,
  ]);
  return ids.length === 0 ? null : (
    <Section title="Called by">
      <div class="card">
        <Table columns={[]} rows={rows} />
      </div>
    </Section>
  );
}

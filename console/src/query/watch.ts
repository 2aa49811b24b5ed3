// Links that open a query on the Query page.

import type { Source } from "../api/entities";
import { quoteName } from "../sql/quote";
import { link } from "../ui/route";

export function watchLink({ name, type, timestamp, fields }: Source) {
  const hasTime =
    type === "TABLE" || timestamp !== "" || fields.some((it) => it.name === "ROWTIME");
  const sql = `SELECT ${hasTime ? "" : "ROWTIME, "}*\nFROM ${quoteName(name)}\nEMIT CHANGES;`;
  return link("query", { sql });
}

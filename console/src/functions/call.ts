// The query that calls a function on values that a person has typed.

import type { FunctionKind, Parameter } from "../api/entities";
import { quoteFunction, quoteString } from "../sql/quote";

const CAST_FROM_TEXT = /^(BOOLEAN|INTEGER|BIGINT|DOUBLE|DATE|TIME|TIMESTAMP)$/;

/** Whether a value of this type is typed as it reads. Any other is typed as SQL. */
export const isPlain = (type: string) => type === "STRING" || CAST_FROM_TEXT.test(type);

function literal(text: string, type: string) {
  const trimmed = text.trim();
  if (!isPlain(type)) return trimmed || "NULL";
  if (text === "NULL" || (trimmed === "" && type !== "STRING")) return `CAST(NULL AS ${type})`;
  if (type === "STRING") return quoteString(text);
  // Some parameters take only a literal.
  if (type === "INTEGER" && /^-?\d{1,9}$/.test(trimmed)) return trimmed;
  if (type === "BOOLEAN" && /^(true|false)$/i.test(trimmed)) return trimmed.toUpperCase();
  return `CAST(${quoteString(trimmed)} AS ${type})`;
}

/** Whether a function of this kind is tried on several rows. */
export const takesRows = (kind: FunctionKind) => kind === "AGGREGATE" || kind === "PROCESS";

/** With several rows, an argument has a line for each, or one for all. Blank ones at the end are left out. */
export function callQuery(
  name: string,
  kind: FunctionKind,
  parameters: Parameter[],
  texts: string[],
) {
  const given = parameters.slice(0, texts.findLastIndex(Boolean) + 1);
  const columns: string[] = [];
  const values = given.flatMap(({ type, isVariadic }, at) => {
    const text = texts[at] ?? "";
    if (!takesRows(kind) && !isVariadic) return literal(text, type);
    const lines = text
      .replace(/\n$/, "")
      .split("\n")
      .map((line) => literal(line, type));
    if (!takesRows(kind) || (at > 0 && lines.length === 1)) return lines;
    columns.push(`EXPLODE(ARRAY[${lines.join(", ")}]) AS A${at}`);
    return `A${at}`;
  });
  const rows = columns.length > 0 ? `(SELECT ${columns.join(", ")} FROM DUAL)` : "DUAL";
  const over = kind === "PROCESS" ? " OVER (ORDER BY ROWTIME)" : "";
  return `SELECT ${quoteFunction(name)}(${values.join(", ")})${over} AS RESULT FROM ${rows};`;
}

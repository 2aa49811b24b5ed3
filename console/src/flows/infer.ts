// Guesses the columns of a topic from some of its records.

import { Digits, parseExactly, type Value } from "../api/values";
import { foldName, quoteName } from "../sql/quote";

export interface Guess {
  format: "JSON" | "DELIMITED";
  columns: { name: string; type: string }[];
  /** Whether each value is the one column itself, and no object around it. */
  isBare?: boolean;
}

type Members = { [name: string]: Value };

/** Deeper than this, a value is kept as its JSON. */
const MAX_DEPTH = 16;
const RESERVED_COLUMN = /^(ROW(KEY|TIME|OFFSET|PARTITION)|WINDOW(START|END))$/;
const TIMESTAMP = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{1,3})?Z?$/;

const isNumber = (value: Value) => typeof value === "number" || value instanceof Digits;
const isObject = (value: Value): value is Members =>
  typeof value === "object" && value !== null && !Array.isArray(value) && !isNumber(value);

function isBigint(value: Value) {
  const text = value instanceof Digits ? value.text : `${value}`;
  return /^-?\d+$/.test(text) && BigInt.asIntN(64, BigInt(text)) === BigInt(text);
}

/** A STRING can take any JSON, so it stands for all that is mixed or unknown. */
function typeOf(samples: Value[], depth: number): string {
  const values = samples.filter((value) => value !== null);
  if (values.length === 0 || depth > MAX_DEPTH) return "STRING";
  if (values.every((value) => typeof value === "boolean")) return "BOOLEAN";
  if (values.every(isNumber)) return values.every(isBigint) ? "BIGINT" : "DOUBLE";
  if (values.every((it) => typeof it === "string" && TIMESTAMP.test(it))) return "TIMESTAMP";
  if (values.every(Array.isArray))
    return `ARRAY<${typeOf((values as Value[][]).flat(), depth + 1)}>`;
  const fields = values.every(isObject) ? columnsOf(values, depth + 1) : [];
  return fields.length > 0 ? `STRUCT<${fields.map(declared).join(", ")}>` : "STRING";
}

function columnsOf(objects: Members[], depth: number) {
  const samples = new Map<string, Value[]>();
  for (const [name, value] of objects.flatMap(Object.entries)) {
    if (name !== "") samples.set(name, [...(samples.get(name) ?? []), value]);
  }
  // A name in upper case matches a member in any case, so it can't tell two such apart.
  const spellings = new Map<string, number>();
  for (const name of samples.keys())
    spellings.set(foldName(name), (spellings.get(foldName(name)) ?? 0) + 1);
  const isExact = (folded: string) => spellings.get(folded) !== 1 || RESERVED_COLUMN.test(folded);
  return [...samples].map(([name, values]) => ({
    name: isExact(foldName(name)) ? name : foldName(name),
    type: typeOf(values, depth),
  }));
}

export const declared = ({ name, type }: Guess["columns"][number]) => `${quoteName(name)} ${type}`;

function parsed(text: string) {
  try {
    return parseExactly(text);
  } catch {
    return undefined;
  }
}

/** `texts` are values as `PRINT` spells them. A few that are malformed are passed over. */
export function infer(texts: string[]): Guess {
  const values = texts.map(parsed).filter((value) => value !== undefined);
  const objects = values.filter(isObject);
  if (objects.length * 2 >= texts.length) return { format: "JSON", columns: columnsOf(objects, 0) };
  if (values.length === texts.length) {
    return {
      format: "JSON",
      isBare: true,
      columns: [{ name: "CONTENT", type: typeOf(values, 0) }],
    };
  }
  const rows = texts.map((text) =>
    Array.from(`${text},`.matchAll(/((?:"[^"]*")+|[^,]*),/g), (it) => it[1] ?? ""),
  );
  const cellOf = (text = "") =>
    text === "" ? null : /^[-\dtf]/.test(text) ? (parsed(text) ?? text) : "";
  const columns = (rows[0] ?? []).map((_, at) => ({
    name: `COLUMN_${at + 1}`,
    type: typeOf(
      rows.map((row) => cellOf(row[at])),
      0,
    ),
  }));
  return { format: "DELIMITED", columns };
}

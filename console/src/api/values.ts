// The values in rows, read from JSON with no digit lost.

/** A number as it was written, where a JavaScript number would be another or look like another. */
export class Digits {
  constructor(readonly text: string) {}
}

export type Value = null | boolean | number | string | Digits | Value[] | { [name: string]: Value };

export function parseExactly<T = Value>(text: string): T {
  const revive = (_: string, value: unknown, context?: { source?: string }) =>
    typeof value === "number" && context?.source && context.source !== `${value}`
      ? new Digits(context.source)
      : value;
  return JSON.parse(text, revive);
}

const LONG_INTEGER = /[[,:]-?\d{16}/;

/** The same, but several times as quick for a row that can lose nothing. */
export function parseRow<T>(text: string, hasDecimals: boolean): T {
  return hasDecimals || LONG_INTEGER.test(text) ? parseExactly(text) : JSON.parse(text);
}

export function toJson(value: Value): string {
  if (value instanceof Digits) return value.text;
  if (Array.isArray(value)) return `[${value.map(toJson).join(", ")}]`;
  if (value === null || typeof value !== "object") return JSON.stringify(value);
  const members = Object.entries(value).map(([name, it]) => `${toJson(name)}: ${toJson(it)}`);
  return `{${members.join(", ")}}`;
}

export function toText(value: Value = null): string {
  return typeof value === "string" ? value : toJson(value);
}

/** NaN for what is no number. */
export function toNumber(value: Value = null): number {
  return typeof value === "number"
    ? value
    : value instanceof Digits
      ? Number(value.text)
      : Number.NaN;
}

// What the editor offers as the user types.

import type { Completion, CompletionContext } from "@codemirror/autocomplete";
import { type FunctionSummary, type Source, typeName } from "../api/entities";
import { quoteFunction, quoteName } from "./quote";
import { codeOf, meaningOf, tokenize } from "./split";
import { CONTEXTUAL, RESERVED, TYPES } from "./words";

export interface Catalog {
  sources: Source[];
  functions: FunctionSummary[];
}

const UNITS = ["MILLISECONDS", "SECONDS", "MINUTES", "HOURS", "DAYS"];
const PSEUDOCOLUMNS = ["ROWTIME", "ROWPARTITION", "ROWOFFSET", "WINDOWSTART", "WINDOWEND"];
const BEFORE_SOURCE = ["FROM", "JOIN", "INTO", "DESCRIBE"];

export function complete(context: CompletionContext, { sources, functions }: Catalog) {
  const [script, word] = [context.state.doc.toString(), context.matchBefore(/\w*/)];
  const kind = tokenize(script.slice(0, context.pos)).at(-1)?.kind;
  if (!word || (kind !== "word" && !(context.explicit && kind !== "string"))) return null;

  const result = (options: Completion[]) => ({ from: word.from, options, validFor: /^\w*$/ });
  const ofSources = sources.map(({ name, type }) => ({
    label: name,
    apply: quoteName(name),
    detail: type.toLowerCase(),
  }));
  const before = codeOf(script.slice(0, word.from)).at(-1)?.text.toUpperCase() ?? "";
  if (BEFORE_SOURCE.includes(before)) return result(ofSources);

  const named = new Set(codeOf(script).map(meaningOf));
  const inUse = sources.filter(({ name }) => named.has(name));
  const columns = (inUse.length > 0 ? inUse : sources).flatMap(({ fields }) => fields);
  return result([
    ...columns.map(({ name, schema }) => ({
      label: name,
      apply: quoteName(name),
      detail: typeName(schema),
      boost: 2,
    })),
    ...ofSources,
    ...functions.map(({ name, type, description }) => ({
      label: name,
      apply: `${quoteFunction(name)}(`,
      detail: `${type.toLowerCase()} function`,
      info: description,
    })),
    ...[...RESERVED].map((label) => ({ label, boost: 1 })),
    ...[...CONTEXTUAL, ...TYPES, ...UNITS, ...PSEUDOCOLUMNS].map((label) => ({ label })),
  ]);
}

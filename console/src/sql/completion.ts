// What the editor offers as the user types.

import type { Completion, CompletionContext } from "@codemirror/autocomplete";
import { type FunctionSummary, type Source, typeName } from "../api/entities";
import { completeBody } from "./javascript";
import { quoteFunction, quoteName } from "./quote";
import { codeOf, meaningOf, split, tokenize } from "./split";
import { CONTEXTUAL, RESERVED, TYPES } from "./words";

export interface Catalog {
  sources: Source[];
  functions: FunctionSummary[];
}

const UNITS = ["MILLISECONDS", "SECONDS", "MINUTES", "HOURS", "DAYS"];
const PSEUDOCOLUMNS = ["ROWTIME", "ROWPARTITION", "ROWOFFSET", "WINDOWSTART", "WINDOWEND"];
const BEFORE_SOURCE = ["FROM", "JOIN", "INTO", "DESCRIBE"];

/** The parameters, as they are written, of the function that the last statement creates. */
function parametersOf(script: string) {
  const tokens = codeOf(split(script).at(-1)?.text ?? "");
  const words = tokens.map(meaningOf);
  if (words[0] !== "CREATE" || !words.slice(1, 4).includes("FUNCTION")) return [];
  const names: string[] = [];
  let depth = 0;
  for (const [at, token] of tokens.entries()) {
    if (depth === 1 && ["(", ","].includes(words[at - 1] ?? "") && token.kind !== "symbol") {
      names.push(token.kind === "name" ? meaningOf(token) : token.text);
    }
    if (["(", "<"].includes(token.text)) depth += 1;
    else if ([")", ">"].includes(token.text) && --depth === 0) break;
  }
  return names;
}

export function complete(context: CompletionContext, { sources, functions }: Catalog) {
  const [script, word] = [context.state.doc.toString(), context.matchBefore(/\w*/)];
  const typed = script.slice(0, context.pos);
  const [kind, parameters] = [tokenize(typed).at(-1)?.kind, parametersOf(typed)];
  if (kind === "body") return completeBody(context, parameters);
  // After a `$` comes the tag of a body's quote.
  if (!word || script[word.from - 1] === "$") return null;
  if (kind !== "word" && !(context.explicit && kind !== "string")) return null;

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
    ...parameters.map((label) => ({ label, detail: "parameter", boost: 3 })),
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

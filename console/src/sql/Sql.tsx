// SQL to be read.

import { type Token, tokenize } from "./split";
import { CONTEXTUAL, RESERVED, TYPES } from "./words";

/** Longer text is shown plain. */
const MAX_COLOURED = 50_000;

function colourOf({ kind, text }: Token) {
  if (kind !== "word") return ["comment", "string", "number"].includes(kind) ? kind : undefined;
  // In lower case, a word that is not reserved is likely a name, such as `time` or `size`.
  if (TYPES.has(text)) return "type";
  return RESERVED.has(text.toUpperCase()) || CONTEXTUAL.has(text) ? "keyword" : undefined;
}

export function Sql({ text }: { text: string }) {
  const colour = (token: Token) => {
    const name = colourOf(token);
    return name ? <span class={`sql-${name}`}>{token.text}</span> : token.text;
  };
  return <pre class="sql">{text.length > MAX_COLOURED ? text : tokenize(text).map(colour)}</pre>;
}

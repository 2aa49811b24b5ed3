// SQL to be read.

import { CONTEXTUAL, RESERVED, TYPES } from "./quote";
import { type Token, tokenize } from "./split";

/** Longer text is shown plain. */
const MAX_COLOURED = 50_000;

function colourOf({ kind, text }: Token) {
  if (kind !== "word") return ["comment", "string", "number"].includes(kind) ? kind : undefined;
  const word = text.toUpperCase();
  if (TYPES.has(word)) return "type";
  return RESERVED.has(word) || (CONTEXTUAL.has(word) && word === text) ? "keyword" : undefined;
}

export function Sql({ text }: { text: string }) {
  const colour = (token: Token) => {
    const name = colourOf(token);
    return name ? <span class={`sql-${name}`}>{token.text}</span> : token.text;
  };
  return <pre class="sql">{text.length > MAX_COLOURED ? text : tokenize(text).map(colour)}</pre>;
}

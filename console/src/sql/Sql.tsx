// SQL to be read, and the JavaScript within it.

import { highlightCode, tagHighlighter, tags } from "@lezer/highlight";
import type { ComponentChildren as Children } from "preact";
import { parser } from "./javascript";
import { type Token, tokenize, withinQuotes } from "./split";
import { CONTEXTUAL, RESERVED, TYPES } from "./words";

/** Longer text is shown plain. */
const MAX_COLOURED = 50_000;

function colourOf({ kind, text }: Token) {
  if (kind !== "word") return ["comment", "string", "number"].includes(kind) ? kind : undefined;
  // In lower case, a word that is not reserved is likely a name, such as `time` or `size`.
  if (TYPES.has(text)) return "type";
  return RESERVED.has(text.toUpperCase()) || CONTEXTUAL.has(text) ? "keyword" : undefined;
}

const JAVASCRIPT_COLOURS = tagHighlighter([
  { tag: [tags.keyword, tags.bool, tags.null], class: "keyword" },
  { tag: [tags.string, tags.regexp], class: "string" },
  { tag: tags.number, class: "number" },
  { tag: tags.comment, class: "comment" },
]);

const coloured = (text: string, colour?: string) =>
  colour ? <span class={`sql-${colour}`}>{text}</span> : text;

function colourJavaScript(code: string) {
  const parts: Children[] = [];
  const put = (text: string, colour?: string) => parts.push(coloured(text, colour));
  highlightCode(code, parser.parse(code), JAVASCRIPT_COLOURS, put, () => put("\n"));
  return parts;
}

function colourToken(token: Token) {
  const { kind, text } = token;
  if (kind !== "body") return coloured(text, colourOf(token));
  const [start, end] = withinQuotes(text);
  return [text.slice(0, start), colourJavaScript(text.slice(start, end)), text.slice(end)];
}

export function Sql({ text }: { text: string }) {
  return (
    <pre class="sql">{text.length > MAX_COLOURED ? text : tokenize(text).map(colourToken)}</pre>
  );
}

export function JavaScript({ text }: { text: string }) {
  return <pre class="sql">{text.length > MAX_COLOURED ? text : colourJavaScript(text)}</pre>;
}

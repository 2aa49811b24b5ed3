// A README or a function's docs. It is built from the parser's tokens, never from HTML, so markup
// in it stays text, and an image is a link: whoever wrote it is a stranger.

import { Lexer, type MarkedToken, type Token } from "marked";
import { type ComponentChildren as Children, h } from "preact";
import { useMemo } from "preact/hooks";
import { Sql } from "../sql/Sql";
import { Table } from "./parts";

/** The parser's time can grow with the square of a paragraph's length. */
const MAX_LENGTH = 100_000;
const MAX_PARAGRAPH = 10_000;

const all = (tokens: Token[] = []): Children => tokens.map((token) => one(token as MarkedToken));

function linked(href: string, content: Children) {
  if (!/^https?:\/\//i.test(href)) return content;
  return (
    <a href={href} target="_blank" rel="noreferrer">
      {content}
    </a>
  );
}

function one(token: MarkedToken): Children {
  switch (token.type) {
    case "space":
    case "def":
      return null;
    case "heading":
      return h(`h${Math.min(6, token.depth + 3)}`, null, all(token.tokens));
    case "paragraph":
      return <p>{all(token.tokens)}</p>;
    case "blockquote":
    case "strong":
    case "em":
    case "del":
      return h(token.type, null, all(token.tokens));
    case "br":
    case "hr":
      return h(token.type, null);
    case "code":
      return token.lang === "sql" ? <Sql text={token.text} /> : <pre class="sql">{token.text}</pre>;
    case "codespan":
      return <code>{token.text}</code>;
    case "list":
      return h(token.ordered ? "ol" : "ul", null, all(token.items));
    case "list_item":
      return <li>{all(token.tokens)}</li>;
    case "table": {
      const cells = (row: { tokens: Token[] }[]) => row.map((cell) => all(cell.tokens));
      return <Table columns={cells(token.header)} rows={token.rows.map(cells)} />;
    }
    case "link":
      return linked(token.href, all(token.tokens));
    case "image":
      return linked(token.href, token.text || "image");
    case "text":
      return token.tokens ? all(token.tokens) : token.text;
    case "escape":
      return token.text;
    default:
      return token.raw;
  }
}

function rendered(text: string) {
  const plain = <pre class="sql">{text}</pre>;
  const isLong = (paragraph: string) => paragraph.length > MAX_PARAGRAPH;
  if (text.length > MAX_LENGTH || text.split("\n\n").some(isLong)) return plain;
  try {
    return all(Lexer.lex(text));
  } catch {
    // It is nested more deeply than the stack allows.
    return plain;
  }
}

export function Markdown({ text }: { text: string }) {
  return <div class="prose">{useMemo(() => rendered(text), [text])}</div>;
}

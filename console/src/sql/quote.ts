// Writes text into SQL so that it stays text.

export const RESERVED = new Set(
  `AND AS BETWEEN BY CASE CAST CREATE DISTINCT DROP ELSE END EXISTS FALSE FROM FULL GROUP HAVING IN
  INNER INSERT INTO IS JOIN LEFT LIKE LIMIT NOT NULL ON OR OUTER RIGHT SELECT STREAM TABLE THEN TRUE
  VALUES WHEN WHERE WINDOW WITH WITHIN`.split(/\s+/),
);

/** Words that are names in most places, and something else in a few. */
export const CONTEXTUAL = new Set(
  `ADD ADVANCE ALL ALTER ASC ASSERT AT AVAILABLE BEGINNING CASCADE CHANGES COLUMN CONNECTOR CONNECTORS
  COPY DEFINE DELETE DESC DESCRIBE EMIT ESCAPE EXPLAIN EXPORT EXTENDED FINAL FUNCTION FUNCTIONS GRACE
  HEADER HEADERS HISTORY HOPPING IF INSTALL INTERVAL KEY LANGUAGE LIST OFFSET ORDER OVER PACKAGE
  PACKAGES PARTITION PAUSE PERIOD PRIMARY PRINT PROPERTIES QUALIFY QUERIES QUERY REPLACE RESUME
  RETENTION ROLLBACK SESSION SET SHOW SINK SIZE SKIP SOURCE STREAMS TABLES TEAM TERMINATE TO TOPIC
  TOPICS TRUST TUMBLING TYPE TYPES UNDEFINE UNION UNSET UNTRUST UPGRADE VARIABLES WASM`.split(
    /\s+/,
  ),
);

export const TYPES = new Set(
  `ARRAY BIGINT BOOLEAN BYTES DATE DECIMAL DOUBLE INT INTEGER MAP STRING STRUCT TIME TIMESTAMP
  VARCHAR`.split(/\s+/),
);

/** The server replaces a variable even within quotes, unless its `$` is doubled. */
export const withoutVariables = (text: string) => text.replace(/\$\{[^$}]*\}/g, "$$$&");

const enclose = (text: string, quote: string) =>
  quote + withoutVariables(text.replaceAll(quote, quote + quote)) + quote;

export const quoteString = (text: string) => enclose(text, "'");

export function quoteName(name: string) {
  const isWord = [RESERVED, CONTEXTUAL, TYPES].some((words) => words.has(name));
  return /^[A-Z_][A-Z0-9_]*$/.test(name) && !isWord ? name : enclose(name, "`");
}

/** A package's function has the package's name and a dot before its own. */
export const quoteFunction = (name: string) => name.split(".").map(quoteName).join(".");

/** The name that a person means by some text: in upper case, if that needs no quotes. */
export const foldName = (text: string) => (/^[a-z_]\w*$/i.test(text) ? text.toUpperCase() : text);

export function comment(text: string) {
  const lines = text.split(/\r\n|[\n\r\u0085\u2028\u2029]/);
  return lines.map((line) => `-- ${line}`.trimEnd()).join("\n");
}

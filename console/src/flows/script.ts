// A flow as the statements that would make it again.

import type { FunctionDescription } from "../api/entities";
import { describeFunctions, entities, listFunctions, PROCESSING_LOG } from "../api/statements";
import { comment, quoteName, quoteString, withoutVariables } from "../sql/quote";
import { codeOf, firstWord, meaningOf, tokenize } from "../sql/split";
import type { Node } from "./graph";
import type { Flow } from "./labels";

export function connectorStatement(type: string, name: string, config: Record<string, string>) {
  const options = Object.entries(config).filter(([option]) => option !== "name");
  const lines = options.map((option) => `  ${option.map(quoteString).join(" = ")}`);
  return `CREATE ${type.toUpperCase()} CONNECTOR ${quoteName(name)} WITH (\n${lines.join(",\n")}\n);`;
}

export function statementOf(node: Node) {
  if (node.kind === "topic" || node.name === PROCESSING_LOG) return "";
  if (node.kind === "query") return node.query.queryString;
  if (node.kind !== "connector") return node.source.statement;
  return connectorStatement(node.connector.status.type, node.name, node.connector.config);
}

/** The words of a statement, without its layout. */
const wordsOf = (sql: string) => codeOf(sql).map(meaningOf);

/** A statement whose variables have been replaced, so that none is again. A body has no variables. */
const asWritten = (sql: string) =>
  tokenize(sql)
    .map(({ kind, text }) => (kind === "body" ? text : withoutVariables(text)))
    .join("");

/** What made each type, function, resource, stream and table, and has altered it since. The oldest is first. */
async function declarations() {
  const [{ history }] = await entities<[{ history: { statement: string }[] }]>("SHOW HISTORY;");
  const found = new Map<string, string[]>();
  for (const { statement } of history) {
    const [verb, ...words] = wordsOf(statement);
    const at = words.findIndex((word) => !["OR", "REPLACE", "SOURCE"].includes(word));
    const isConditional = words[at + 1] === "IF";
    const key = `${words[at]} ${words[(isConditional ? words.indexOf("EXISTS") : at) + 1]}`;
    if (verb === "ALTER") found.get(key)?.push(statement);
    else if (verb === "DROP") found.delete(key);
    else if (verb === "CREATE" && !(isConditional && found.has(key))) found.set(key, [statement]);
  }
  return found;
}

function installing({ package: name, version }: FunctionDescription) {
  return `INSTALL PACKAGE ${quoteString(`${name}@${version}`)};`;
}

export async function scriptOf({ name, description, nodes }: Flow) {
  const declared = await declarations();
  const making = (node: Node) => {
    const last = statementOf(node);
    if (node.kind === "connector") return [last];
    const all =
      firstWord(last) === "ALTER" && declared.get(`${node.kind.toUpperCase()} ${node.name}`);
    return (all || [last]).map(asWritten);
  };
  // A query that makes a stream or a table has the same statement as that.
  const statements = new Set(nodes.flatMap(making).filter(Boolean));
  const ids = new Set(nodes.flatMap((node) => (node.kind === "query" ? node.name : [])));
  const own = (await listFunctions()).filter(({ builtIn }) => !builtIn);
  const isUsed = ({ queries }: { queries: string[] }) => queries.some((id) => ids.has(id));
  const called = (await describeFunctions(own.map((it) => it.name))).filter(isUsed);
  const packages = new Set(called.filter((it) => it.name.includes(".")).map(installing));

  type Resources = [{ resources: { name: string; queries: string[] }[] }];
  const [{ resources }] = await entities<Resources>("SHOW RESOURCES;");

  const functions = new Set(called.map((it) => it.name));
  const [before, seen] = [[] as string[], new Set<string>()];
  // A type may be made of others, and a function in SQL may call others. Those come first.
  const declare = (key: string) => {
    const statement = declared.get(key)?.[0];
    if (statement === undefined || seen.has(key)) return;
    seen.add(key);
    declareWhatIsNamed(statement);
    before.push(asWritten(statement));
  };
  const declareWhatIsNamed = (sql: string) => {
    for (const word of wordsOf(sql)) {
      declare(`TYPE ${word}`);
      if (functions.has(word)) declare(`FUNCTION ${word}`);
    }
  };
  for (const resource of resources.filter(isUsed)) declare(`RESOURCE ${resource.name}`);
  for (const it of called) declare(`FUNCTION ${it.name}`);
  statements.forEach(declareWhatIsNamed);
  const heading = comment(description ? `${name}\n\n${description}` : name);
  return `${[heading, ...packages, ...before, ...statements].join("\n\n")}\n`;
}

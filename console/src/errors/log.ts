// Queries on the processing log.

import { PROCESSING_LOG } from "../api/statements";
import { toNumber, toText } from "../api/values";
import { useQuery } from "../results/result";
import { quoteString } from "../sql/quote";

/** Causes that differ only in their numbers and quoted values count as one. */
const KIND = `REGEXP_REPLACE(CAUSE, ${quoteString(String.raw`"[^"]*"|\B'[^']*'|\d+`)}, '…')`;

export interface Cause {
  query: string;
  kind: string;
  latest: string;
  entries: number;
  time: number;
}

/** The causes since a time, the commonest first, kept up to date. */
export function useCauses(since: number) {
  const sql = `SELECT QUERY_ID, ${KIND} AS KIND, LATEST_BY_OFFSET(CAUSE), COUNT(*), MAX(\`TIME\`)
    FROM ${PROCESSING_LOG} GROUP BY QUERY_ID, ${KIND} EMIT CHANGES;`;
  const properties = { "wasmill.start.timestamp": `${since}` };
  const result = useQuery(sql, { properties });
  const causes = result.rows.map(
    ({ values: [query, kind, latest, entries, time] }): Cause => ({
      query: toText(query),
      kind: toText(kind),
      latest: toText(latest),
      entries: toNumber(entries),
      time: toNumber(time),
    }),
  );
  return { result, causes: causes.sort((a, b) => b.entries - a.entries) };
}

/** The newest entries of one cause. */
export function useEntries({ query, kind }: Pick<Cause, "query" | "kind">, since: number) {
  const sql = `SELECT ROWTIME, TOPIC, \`PARTITION\`, \`OFFSET\`, CAUSE FROM ${PROCESSING_LOG}
    WHERE ROWTIME >= ${since} AND QUERY_ID = ${quoteString(query)} AND ${KIND} = ${quoteString(kind)}
    ORDER BY ROWTIME DESC, \`OFFSET\` DESC LIMIT 500;`;
  return useQuery(sql);
}

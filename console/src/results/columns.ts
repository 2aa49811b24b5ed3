// What a result's columns are good for.

import type { Column } from "../api/rows";
import { toNumber, type Value } from "../api/values";

/** These hold milliseconds since 1970, in a BIGINT. */
export const isInstant = ({ name, type }: Column) =>
  type === "BIGINT" && /^(ROWTIME|WINDOWSTART|WINDOWEND)$/.test(name);

export const isNumber = (column: Column) =>
  /^(INTEGER|BIGINT|DOUBLE|DECIMAL)/.test(column.type) && !isInstant(column);

export const isTimestamp = ({ type }: Column) => type === "TIMESTAMP";

/** Whether its name and type say that it holds a time, though nothing promises so. */
export const looksLikeTime = ({ name, type }: Column) =>
  type === "BIGINT" && /(^|_)(AT|TS|TIME|TIMESTAMP)$/i.test(name);

export const toInstant = (value?: Value) =>
  typeof value === "string" ? Date.parse(`${value}Z`) : toNumber(value);

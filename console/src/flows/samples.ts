// A few of the rows or records of something, for a look at it.

import { useQuery } from "../results/result";
import { quoteName, quoteString } from "../sql/quote";

const LIMIT = 50;

/** A topic with fewer records than the limit is followed, so this may never end. */
export const useRecords = (topic: string) =>
  useQuery(`PRINT ${quoteString(topic)} FROM BEGINNING LIMIT ${LIMIT};`);

export const useRows = (name: string) =>
  useQuery(`SELECT * FROM ${quoteName(name)} LIMIT ${LIMIT};`);

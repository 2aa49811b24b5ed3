// The rows of a query that are kept for showing. Their number and size are bounded, and however fast
// they come, watchers hear of them once a frame.

import { useEffect, useMemo } from "preact/hooks";
import { messageOf } from "../api/http";
import { type Column, type Receiver, readQuery } from "../api/rows";
import type { Session } from "../api/statements";
import { toJson, type Value } from "../api/values";
import { useWatched, Watched } from "../ui/shared";

const MAX_ROWS = 10_000;
const MAX_SIZE = 32 << 20;

export interface Row {
  readonly key: string | undefined;
  values: Value[];
  size: number;
  /** When its values came, in milliseconds since 1970. */
  arrival: number;
  isDeleted: boolean;
}

type Reader = (to: Receiver, signal: AbortSignal) => Promise<void>;

export class Result extends Watched implements Receiver {
  columns: Column[] = [];
  /** In the order in which they, or their keys, first came. */
  rows: Row[] = [];
  state: "starting" | "reading" | "ended" | "stopped" | "failed" = "starting";
  error?: string;
  follows = false;
  /** Whether there were more rows than are kept. */
  isCut = false;
  received = 0;
  /** Rows a second. */
  rate?: number;
  /** Is told of every row at once, also of those that are never shown. */
  tap?: (row: Row) => void;

  private readonly stopper = new AbortController();
  private readonly byKey = new Map<string, Row>();
  private keyColumns: number[] = [];
  private size = 0;
  private hasDeleted = false;
  private isFrameDue = false;

  get isKeyed() {
    return this.keyColumns.length > 0;
  }

  get isRunning() {
    return this.state === "starting" || this.state === "reading";
  }

  /** Resolves when there are no more rows, and rejects if that is because the query failed. */
  async read(reader: Reader) {
    let mark = { at: performance.now(), received: 0 };
    const meter = setInterval(() => {
      const [at, received] = [performance.now(), this.received];
      this.rate = ((received - mark.received) * 1000) / (at - mark.at);
      mark = { at, received };
      this.changed();
    }, 1000);
    try {
      await reader(this, this.stopper.signal);
      if (this.isRunning) this.state = "ended";
    } catch (error) {
      if (this.state === "stopped") return;
      [this.state, this.error] = ["failed", messageOf(error)];
      throw error;
    } finally {
      clearInterval(meter);
      this.changed();
    }
  }

  stop() {
    if (this.isRunning) this.state = "stopped";
    this.stopper.abort();
    this.changed();
  }

  begin(columns: Column[], follows: boolean) {
    [this.columns, this.follows] = [columns, follows];
    if (this.isRunning) this.state = "reading";
    this.keyColumns = follows ? columns.flatMap(({ isKey }, at) => (isKey ? at : [])) : [];
    this.changed();
  }

  row(values: Value[], size: number, isDeletion: boolean) {
    if (!this.follows && (this.rows.length === MAX_ROWS || this.size > MAX_SIZE)) {
      this.isCut = true;
      return false;
    }
    const key = this.isKeyed ? toJson(this.keyColumns.map((at) => values[at] ?? null)) : undefined;
    let row = key === undefined ? undefined : this.byKey.get(key);
    this.received += 1;
    if (isDeletion) {
      if (row) this.remove(row);
    } else {
      if (!row) {
        row = { key, values, size: 0, arrival: 0, isDeleted: false };
        this.rows.push(row);
        if (key !== undefined) this.byKey.set(key, row);
      }
      this.size += size - row.size;
      [row.values, row.size, row.arrival] = [values, size, Date.now()];
      this.tap?.(row);
    }
    // A hidden tab has no frames.
    if (this.rows.length > 2 * MAX_ROWS || this.size > 2 * MAX_SIZE) this.trim();
    this.changed();
    return this.isRunning;
  }

  private remove(row: Row) {
    if (row.key !== undefined) this.byKey.delete(row.key);
    this.size -= row.size;
    [row.isDeleted, this.hasDeleted] = [true, true];
  }

  private trim() {
    this.sweep();
    let left = this.rows.length;
    for (const row of this.follows ? this.rows : []) {
      if (left <= MAX_ROWS && this.size <= MAX_SIZE) break;
      this.remove(row);
      [left, this.isCut] = [left - 1, true];
    }
    this.sweep();
  }

  private sweep() {
    if (this.hasDeleted) this.rows = this.rows.filter((row) => !row.isDeleted);
    this.hasDeleted = false;
  }

  private changed() {
    if (this.isFrameDue) return;
    this.isFrameDue = true;
    requestAnimationFrame(() => {
      this.isFrameDue = false;
      this.trim();
      this.notify();
    });
  }
}

/** The result of a query that runs while the component shows what `key` names. */
export function useResult(key: string, reader: Reader) {
  const result = useMemo(() => new Result(), [key]);
  useEffect(() => {
    // The result has the error.
    result.read(reader).catch(() => {});
    return () => result.stop();
  }, [result]);
  return useWatched(result);
}

export const useQuery = (sql: string, session?: Session) =>
  useResult(JSON.stringify([sql, session]), (to, signal) => readQuery(sql, to, signal, session));

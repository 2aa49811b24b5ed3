// The points of a chart. Time is cut into a bounded number of buckets, which widen as rows come.
// Each keeps a line's lowest and highest value, so that no spike is lost.

import type { Column } from "../api/rows";
import { toNumber, toText } from "../api/values";
import { isInstant, isNumber, isTimestamp, looksLikeTime, toInstant } from "./columns";
import type { Row } from "./result";

export const MAX_LINES = 10;
const MAX_BUCKETS = 300;

/** What is drawn, by columns' names. With no `time`, it is a row's arrival. */
export interface Axes {
  value: string;
  time: string;
  key: string;
}

export function guessAxes(columns: Column[]): Axes {
  const time = [isInstant, isTimestamp, looksLikeTime].map((is) => columns.find(is)).find(Boolean);
  const others = columns.filter((it) => !isInstant(it) && it !== time);
  const isLabel = ({ name, type }: Column) => type === "STRING" || /(^|_)ID$/i.test(name);
  const key = others.find((it) => it.isKey) ?? others.find(isLabel);
  const numbers = others.filter((it) => isNumber(it) && it !== key);
  const value = numbers.find(({ type }) => /^(DOUBLE|DECIMAL)/.test(type)) ?? numbers[0];
  return { value: value?.name ?? "", time: time?.name ?? "", key: key?.name ?? "" };
}

interface Point {
  time: number;
  value: number;
}

/** The lowest and the highest point of each line in a bucket. */
type Bucket = ({ low: Point; high: Point } | undefined)[];

export class Lines {
  /** The key of each line, and its latest point. */
  readonly lines: { key: string; latest: Point }[] = [];
  /** Whether there are keys that have no line. */
  isCut = false;

  private readonly positions: Record<keyof Axes, number>;
  private buckets = new Map<number, Bucket>();
  private width = 1;
  private end = Number.NEGATIVE_INFINITY;

  /** Only the last `span` milliseconds are kept. */
  constructor(
    columns: Column[],
    { value, time, key }: Axes,
    private readonly span: number,
  ) {
    const at = (name: string) => columns.findIndex((column) => column.name === name);
    this.positions = { value: at(value), time: at(time), key: at(key) };
  }

  add({ values, arrival }: Row) {
    const at = this.positions;
    const time = at.time < 0 ? arrival : toInstant(values[at.time]);
    const point = { time, value: toNumber(values[at.value]) };
    if (!Number.isFinite(time + point.value) || time < this.end - this.span) return;

    const key = at.key < 0 ? "" : toText(values[at.key]);
    let line = this.lines.findIndex((it) => it.key === key);
    if (line < 0 && this.lines.length === MAX_LINES) {
      this.isCut = true;
      return;
    }
    if (line < 0) line = this.lines.length;
    if (time >= (this.lines[line]?.latest.time ?? time)) this.lines[line] = { key, latest: point };
    this.end = Math.max(this.end, time);
    this.place(line, point);
    if (this.buckets.size > MAX_BUCKETS) this.expire();
    while (this.buckets.size > MAX_BUCKETS) this.widen();
  }

  /** The times, and then each line's value at each, where it has one. */
  data(): [number[], ...(number | undefined)[][]] {
    this.expire();
    const [times, values] = [[] as number[], this.lines.map((): (number | undefined)[] => [])];
    for (const [, bucket] of [...this.buckets].sort(([a], [b]) => a - b)) {
      // The lines share their times, so a bucket's points go to its first and its last.
      const all = bucket.flatMap((it) => (it ? [it.low.time, it.high.time] : []));
      times.push(Math.min(...all), Math.max(...all));
      const isSplit = bucket.some((it) => it && it.low !== it.high);
      if (!isSplit) times.pop();
      values.forEach((line, at) => {
        const { low, high } = bucket[at] ?? {};
        const [first, last] = low && high && high.time < low.time ? [high, low] : [low, high];
        line.push(first?.value);
        if (isSplit) line.push(first === last ? undefined : last?.value);
      });
    }
    return [times, ...values];
  }

  private place(line: number, point: Point) {
    const number = Math.floor(point.time / this.width);
    const bucket = this.buckets.get(number) ?? [];
    const range = bucket[line] ?? { low: point, high: point };
    if (point.value < range.low.value) range.low = point;
    if (point.value > range.high.value) range.high = point;
    bucket[line] = range;
    this.buckets.set(number, bucket);
  }

  private expire() {
    for (const number of this.buckets.keys()) {
      if ((number + 1) * this.width <= this.end - this.span) this.buckets.delete(number);
    }
  }

  private widen() {
    const old = this.buckets;
    [this.buckets, this.width] = [new Map(), this.width * 2];
    for (const bucket of old.values()) {
      bucket.forEach((range, line) => {
        for (const point of range ? [range.low, range.high] : []) this.place(line, point);
      });
    }
  }
}

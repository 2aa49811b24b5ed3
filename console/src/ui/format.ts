// Figures and times as people read them.

const whole = new Intl.NumberFormat("en");
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export const count = (figure: number) => whole.format(figure);
export const brief = (figure: number) => compact.format(figure);
export const counted = (figure: number, noun: string, plural = `${noun}s`) =>
  `${count(figure)} ${figure === 1 ? noun : plural}`;

export const rate = (perSecond?: number) =>
  perSecond === undefined ? "–" : `${brief(Math.round(perSecond * 10) / 10)}/s`;

function scaled(figure: number, step: number, units: string[]) {
  const power = Math.max(
    0,
    units.findLastIndex((_, at) => figure >= step ** at),
  );
  return `${Number((figure / step ** power).toPrecision(3))} ${units[power]}`;
}

export const bytes = (figure: number) => scaled(figure, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]);
export const duration = (seconds: number) => scaled(seconds * 1e9, 1000, ["ns", "µs", "ms", "s"]);

/** In UTC, as the server writes a TIMESTAMP. */
export function time(ms: number) {
  const date = new Date(ms);
  if (Number.isNaN(date.getTime())) return `${ms}`;
  return date
    .toISOString()
    .replace("T", " ")
    .replace(/(\.000)?Z/, "");
}

/** The start of a digest or a key. */
export const abridged = (text: string) => `${text.slice(0, text.indexOf(":") + 13)}…`;

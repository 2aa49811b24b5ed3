// A result as lines over time, with a threshold.

import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import uPlot from "uplot";
import { time } from "../ui/format";
import { useLatest, useSize } from "../ui/hooks";
import { useWatched } from "../ui/shared";
import { theme } from "../ui/theme";
import { type Axes, Lines, MAX_LINES } from "./lines";
import type { Result } from "./result";

/** Gives the lines of a result as they are now. It gathers points whether or not they are shown. */
export function useLines(result: Result, axes: Axes, span: number) {
  const { columns } = result;
  return useMemo(() => {
    const ofRows = () => {
      const lines = new Lines(columns, axes, span);
      for (const row of result.rows) lines.add(row);
      return lines;
    };
    let [lines, received] = [ofRows(), result.received];
    // Where time is a part of the key, an update moves a point, and does not add one.
    const isRedrawn = result.isKeyed && columns.some((it) => it.name === axes.time && it.isKey);
    result.tap = isRedrawn ? undefined : (row) => lines.add(row);
    return () => {
      if (isRedrawn && received !== result.received)
        [lines, received] = [ofRows(), result.received];
      return lines;
    };
  }, [result, columns, axes.value, axes.time, axes.key, span]);
}

const styled = (name: string) => getComputedStyle(document.body).getPropertyValue(name);
const figure = (value: number) => `${Number(value.toPrecision(6))}`;

function drawThreshold({ ctx, bbox, valToPos }: uPlot, threshold: number, colour: string) {
  const y = valToPos(threshold, "y", true);
  ctx.save();
  [ctx.strokeStyle, ctx.fillStyle, ctx.lineWidth] = [colour, colour, devicePixelRatio];
  ctx.setLineDash([5 * devicePixelRatio, 4 * devicePixelRatio]);
  ctx.beginPath();
  ctx.moveTo(bbox.left, y);
  ctx.lineTo(bbox.left + bbox.width, y);
  ctx.stroke();
  ctx.globalAlpha = 0.05;
  ctx.fillRect(bbox.left, bbox.top, bbox.width, y - bbox.top);
  ctx.restore();
}

/** A tick shows the date only where it differs from the last one's. */
function timeLabels(_: uPlot, ticks: number[], _axis: number, _space: number, step: number) {
  const parts = ticks.map((tick) => time(tick).split(" "));
  return parts.map(([date, clock = ""], at) => {
    if (step >= 86_400_000) return date ?? "";
    const short = step >= 60_000 ? clock.slice(0, 5) : clock;
    return date === parts[at - 1]?.[0] ? short : `${short}\n${date}`;
  });
}

function optionsFor(
  count: number,
  threshold: number | undefined,
): Omit<uPlot.Options, "width" | "height"> {
  const [bad, line] = [styled("--bad"), { stroke: styled("--line-soft"), width: 1 }];
  const axis = {
    stroke: styled("--muted"),
    font: `11px ${styled("--sans")}`,
    ticks: { show: false },
  };
  const range: uPlot.Range.Function = (_, least, most) => {
    const seen = [least, most, threshold].filter((it): it is number => typeof it === "number");
    const [low, high] = seen.length > 0 ? [Math.min(...seen), Math.max(...seen)] : [0, 1];
    const margin = (high - low) * 0.08 || Math.abs(high) * 0.08 || 1;
    return [low - margin, high + margin];
  };
  const series = Array.from({ length: count }, (_, at) => ({
    stroke: styled(`--line-${at}`),
    width: 1.75,
    spanGaps: true,
    points: { size: 5, fill: styled(`--line-${at}`), space: 14 },
  }));
  return {
    ms: 1,
    tzDate: (ms) => uPlot.tzDate(new Date(ms), "Etc/UTC"),
    padding: [12, 24, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false }, points: { show: false } },
    scales: { y: { range } },
    axes: [
      { ...axis, grid: { show: false }, space: 100, size: 44, values: timeLabels },
      { ...axis, grid: line, space: 44, size: 64, values: (_, ticks) => ticks.map(figure) },
    ],
    series: [{}, ...series],
    hooks: {
      drawAxes: threshold === undefined ? [] : [(plot) => drawThreshold(plot, threshold, bad)],
    },
  };
}

interface Props {
  result: Result;
  lines: () => Lines;
  axes: Axes;
  threshold?: number;
}

export function Chart({ result, lines: current, axes, threshold }: Props) {
  const [{ received }, colours] = [useWatched(result), useWatched(theme).value];
  const [host, size] = useSize<HTMLDivElement>();
  const [plot, readout] = [useRef<uPlot | null>(null), useRef<HTMLSpanElement>(null)];
  const { lines, isCut } = current();
  const latest = useLatest(lines);
  const data = useMemo(() => current().data(), [current, received]);

  useLayoutEffect(() => {
    const read = ({ cursor: { idx }, data: [times, ...values] }: uPlot) => {
      const parts = values.flatMap((line, at) => {
        const [value, key] = [line[idx ?? -1], latest.current[at]?.key];
        return typeof value === "number" ? `${key ? `${key}: ` : ""}${figure(value)}` : [];
      });
      const text = parts.length > 0 ? [time(times[idx ?? 0] ?? 0), ...parts].join("   ") : "";
      readout.current?.replaceChildren(text);
    };
    const options = { ...optionsFor(lines.length, threshold), ...size };
    const made = new uPlot(
      { ...options, hooks: { ...options.hooks, setCursor: [read] } },
      data,
      host.current as HTMLElement,
    );
    plot.current = made;
    return () => made.destroy();
  }, [current, lines.length, threshold, colours, size]);
  useLayoutEffect(() => plot.current?.setData(data), [data]);

  const drawn = data
    .slice(1)
    .flat()
    .filter((value) => value !== undefined);
  const [low, high] = [Math.min(...drawn), Math.max(...drawn)];
  const extent = drawn.length > 0 ? `, from ${figure(low)} to ${figure(high)}` : "";
  const isAbove = (value: number) => threshold !== undefined && value > threshold;
  const legend = lines.map((line, at) => ({ ...line, at }));
  legend.sort((a, b) => a.key.localeCompare(b.key, "en", { numeric: true }));
  return (
    <div class="chart">
      <ul class="legend" aria-label="Latest values">
        {axes.key && lines.length > 0 && <li class="remark">Latest, by {axes.key}</li>}
        {legend.map(({ key, latest: { value }, at }) => (
          <li key={key} class={isAbove(value) ? "above" : ""}>
            <i style={{ background: `var(--line-${at})` }} />
            <span>{axes.key ? key.slice(0, 100) : axes.value}</span>
            <b>{figure(value)}</b>
            {isAbove(value) && <em>above</em>}
          </li>
        ))}
        {isCut && <li class="remark">Only the first {MAX_LINES} keys are drawn</li>}
      </ul>
      <div class="plot" role="img" aria-label={`${axes.value} over time${extent}`}>
        <div ref={host} />
        <span class="readout" ref={readout} />
        {lines.length === 0 && (
          <p class="nothing">
            {axes.value ? "No points yet" : "A chart needs a column of numbers"}
          </p>
        )}
      </div>
    </div>
  );
}

// What running a script has given.

import { useLayoutEffect, useState } from "preact/hooks";
import type { Column } from "../api/rows";
import { Chart, useLines } from "../results/Chart";
import { isInstant, isNumber, isTimestamp } from "../results/columns";
import { Grid } from "../results/Grid";
import { guessAxes } from "../results/lines";
import type { Result } from "../results/result";
import { count, counted, rate } from "../ui/format";
import { Icon } from "../ui/Icon";
import { Problem, Select, Switch, Table, TextField } from "../ui/parts";
import type { Parameters } from "../ui/route";
import { useWatched } from "../ui/shared";
import type { Run } from "./run";

/** A longer answer is cut short. */
const MAX_LISTED = 1000;

const SPANS = [
  ["", "Everything"],
  ["60", "Last minute"],
  ["900", "Last 15 minutes"],
  ["3600", "Last hour"],
  ["86400", "Last day"],
] as const;

interface ViewProps {
  /** How the rows are shown, as a link has it. */
  view: Parameters;
  onView(change: Parameters): void;
}

export function Output({ run, ...props }: ViewProps & { run: Run }) {
  const { answers, error } = run;
  const [result, hasColumns] = [run.result, useHasColumns(run.result)];
  return (
    <div class="output">
      {!result?.error || !hasColumns ? <Problem>{error}</Problem> : null}
      {answers.length > 0 && (
        <section class={`answers ${hasColumns ? "brief" : ""}`} aria-label="Answers">
          {answers.map(({ message, listings }) =>
            listings.length > 0 ? (
              listings.map(({ columns, rows }) => (
                <>
                  <Table columns={columns} rows={rows.slice(0, MAX_LISTED)} />
                  {rows.length > MAX_LISTED && <p>and {count(rows.length - MAX_LISTED)} more</p>}
                </>
              ))
            ) : (
              <p>
                <Icon name="check" />
                {message ?? "Done"}
              </p>
            ),
          )}
        </section>
      )}
      {result && hasColumns && <Rows result={result} {...props} />}
    </div>
  );
}

/** Unlike watching the result, this does not render the component for each frame's rows. */
function useHasColumns(result?: Result) {
  const [, setSeen] = useState<unknown>(null);
  useLayoutEffect(() => result?.watch(() => setSeen(result.columns)), [result]);
  return result !== undefined && result.columns.length > 0;
}

function Status({ result }: { result: Result }) {
  const { state, follows, rows, received, isCut, isKeyed } = useWatched(result);
  const isLive = follows && state === "reading";
  const label = isLive ? "Live" : { stopped: "Stopped", failed: "Failed" }[state as string];
  const kept = `${isCut ? (follows ? "last " : "first ") : ""}${counted(rows.length, "row")}`;
  return (
    <p class="status">
      {label && <b class={isLive ? "live" : ""}>{label}</b>}
      <span>{kept}</span>
      {follows && (isCut || isKeyed) && <span>{count(received)} received</span>}
      {isLive && <span>{rate(result.rate)}</span>}
    </p>
  );
}

function Rows({ result, view, onView }: ViewProps & { result: Result }) {
  const { columns } = result;
  const guess = guessAxes(columns);
  const axis = (name: keyof typeof guess) => {
    const given = view[name];
    return given === "" || columns.some((it) => it.name === given)
      ? (given as string)
      : guess[name];
  };
  const axes = { value: axis("value"), time: axis("time"), key: axis("key") };
  const lines = useLines(result, axes, Number(view.span) * 1000 || Number.POSITIVE_INFINITY);
  const threshold = Number.parseFloat(view.threshold ?? "");

  const names = (is: (column: Column) => boolean) => columns.filter(is).map(({ name }) => name);
  const bound = (name: string, value = view[name] ?? "") => ({
    value,
    onChange: (chosen: string) => onView({ [name]: chosen }),
  });
  const isChart = view.view === "chart";
  return (
    <>
      <div class="toolbar">
        <Switch
          label="View"
          choices={[
            ["table", "Table"],
            ["chart", "Chart"],
          ]}
          {...bound("view", isChart ? "chart" : "table")}
        />
        <Status result={result} />
      </div>
      {isChart && (
        <div class="chart-options">
          <Select label="Value" choices={names(isNumber)} {...bound("value", axes.value)} />
          <Select
            label="A line for each"
            choices={[["", "(one line)"], ...names((it) => !isInstant(it))]}
            {...bound("key", axes.key)}
          />
          <Select
            label="Time (UTC)"
            choices={[["", "(arrival)"], ...names((it) => isTimestamp(it) || it.type === "BIGINT")]}
            {...bound("time", axes.time)}
          />
          <Select label="Show" choices={[...SPANS]} {...bound("span")} />
          <TextField label="Threshold" type="number" placeholder="None" {...bound("threshold")} />
        </div>
      )}
      {isChart ? (
        <>
          <Problem>{result.error}</Problem>
          <Chart
            {...{ result, lines, axes }}
            threshold={Number.isFinite(threshold) ? threshold : undefined}
          />
        </>
      ) : (
        <Grid result={result} />
      )}
    </>
  );
}

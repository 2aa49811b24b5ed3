// Makes a stream or a table of a topic, with columns drafted from its records.

import { useMemo, useState } from "preact/hooks";
import { entities } from "../api/statements";
import { toText } from "../api/values";
import { looksLikeTime } from "../results/columns";
import { foldName, quoteName, quoteString } from "../sql/quote";
import { Dialog, StatementDialog } from "../ui/Dialog";
import { counted } from "../ui/format";
import { useLoad, useSettled } from "../ui/hooks";
import { Problem, Select, TextField } from "../ui/parts";
import { FORMATS, WITH_SCHEMAS } from "./formats";
import { declared, infer } from "./infer";
import { useRecords } from "./samples";

/** How `PRINT` spells a key or a value that is not there. */
const ABSENT = "<null>";
const [TITLE, VERB] = ["New origin", "Create"];

/** It starts with `topic`, or else one that is not `taken`. */
export function OriginDialog({ topic, taken = [] }: { topic?: string; taken?: string[] }) {
  const { value, error } = useLoad("topics", (signal) =>
    entities<[{ topics: { name: string }[] }]>("SHOW TOPICS;", signal),
  );
  const topics = value?.[0].topics.map(({ name }) => name) ?? [];
  const isFree = (name: string) =>
    !taken.includes(name) && !/(ksql_processing_log|wasmill_flows)$/.test(name);
  const first = topic ?? topics.find(isFree) ?? topics[0];
  if (value && first !== undefined) return <Drafter topics={topics} first={first} />;
  return error || value ? (
    <Dialog title={TITLE} verb={VERB}>
      <Problem>{error ?? "There are no topics to read."}</Problem>
    </Dialog>
  ) : null;
}

function Drafter({ topics, first }: { topics: string[]; first: string }) {
  type Form = { topic: string } & Partial<Record<"name" | "kind" | "format" | "time", string>>;
  const [form, setForm] = useState<Form>({ topic: first });
  const sample = useRecords(form.topic);
  // Later records would draft it anew under the hands of someone who is editing it.
  const [seen, setSeen] = useState({ sample, length: 0 });
  const length = useSettled(sample.rows.length);
  if (
    seen.sample !== sample ||
    (seen.length === 0 && length > 0 && length === sample.rows.length)
  ) {
    setSeen({ sample, length: seen.sample === sample ? length : 0 });
  }
  const { guess, hasTextKeys } = useMemo(() => {
    const part = (at: number) =>
      seen.sample.rows.map(({ values }) => toText(values[at])).filter((text) => text !== ABSENT);
    const [keys, values] = seen.length > 0 ? [part(1), part(2)] : [[], []];
    const isText = (key: string) => !/[\p{Cc}\ufffd]/u.test(key);
    return { guess: infer(values), hasTextKeys: keys.length > 0 && keys.every(isText) };
  }, [seen]);

  const { topic, kind = "STREAM", format = guess.format, time = "" } = form;
  const name = form.name ?? topic.replace(/\W/g, "_").toUpperCase();
  const hasSchema = WITH_SCHEMAS.includes(format);
  const key =
    kind === "TABLE" ? ["ROWKEY STRING PRIMARY KEY"] : hasTextKeys ? ["ROWKEY STRING KEY"] : [];
  const guessed = guess.columns.length > 0 ? guess.columns.map(declared) : ["CONTENT STRING"];
  const columns = [...key, ...(hasSchema ? [] : guessed)];
  const options = [`KAFKA_TOPIC = ${quoteString(topic)}`, `VALUE_FORMAT = ${quoteString(format)}`];
  if (guess.isBare && format === "JSON") options.push("WRAP_SINGLE_VALUE = FALSE");
  if (time) options.push(`TIMESTAMP = ${quoteString(quoteName(time))}`);
  const list = columns.length > 0 ? ` (\n  ${columns.join(",\n  ")}\n)` : "";
  const sql = `CREATE ${kind} ${quoteName(foldName(name))}${list} WITH (${options.join(", ")});`;

  const times = guess.columns.filter((it) => it.type === "TIMESTAMP" || looksLikeTime(it));
  const bound = (field: keyof Form, value: string) => ({
    value,
    onChange: (next: string) =>
      setForm({ ...(field === "topic" ? { topic } : form), [field]: next }),
  });
  return (
    <StatementDialog title={TITLE} verb={VERB} sql={name && sql} isEditable>
      <div class="fields">
        <Select label="Topic" choices={topics} {...bound("topic", topic)} />
        <TextField label="Name" {...bound("name", name)} />
      </div>
      <div class="fields">
        <Select
          label="Read as"
          choices={[
            ["STREAM", "A stream of events"],
            ["TABLE", "A table of keys"],
          ]}
          {...bound("kind", kind)}
        />
        <Select label="Format" choices={FORMATS} {...bound("format", format)} />
        <Select
          label="Event time"
          choices={[["", "The record's"], ...times.map((it) => it.name)]}
          {...bound("time", time)}
        />
      </div>
      <Problem>{sample.error}</Problem>
      <p class="hint">
        {hasSchema
          ? "The columns come from the Schema Registry."
          : seen.length > 0
            ? `Drafted from ${counted(seen.length, "record")}. Change what you know better.`
            : "Waiting for records to draft the columns from. You can also write them yourself."}
      </p>
    </StatementDialog>
  );
}

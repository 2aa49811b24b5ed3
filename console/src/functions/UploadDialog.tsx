// Uploads a module, and makes functions of the exports that the user picks.

import { useState } from "preact/hooks";
import type { FunctionSummary, Outline } from "../api/entities";
import { json } from "../api/http";
import { quoteName, quoteString } from "../sql/quote";
import { StatementDialog } from "../ui/Dialog";
import { useAction } from "../ui/hooks";
import { Badge, Problem } from "../ui/parts";

interface Module {
  digest: string;
  functions: Outline[];
}

export function UploadDialog({ existing }: { existing: FunctionSummary[] }) {
  const [module, setModule] = useState<Module>();
  const [skipped, setSkipped] = useState<string[]>([]);
  const { isBusy, error, act } = useAction();

  const upload = (file?: File) => {
    setModule(undefined);
    if (file) act(async () => setModule(await json<Module>("modules", { body: file })));
  };
  const exists = (name: string) => existing.some((it) => it.name === name);
  const creating = ({ name }: Outline) =>
    `CREATE ${exists(name) ? "OR REPLACE " : ""}FUNCTION ${quoteName(name)} LANGUAGE WASM\n` +
    `  FROM ${quoteString(module?.digest ?? "")};`;
  const chosen = module?.functions.filter(({ name }) => !skipped.includes(name)) ?? [];
  const toggle = (name: string) =>
    setSkipped(skipped.includes(name) ? skipped.filter((it) => it !== name) : [...skipped, name]);

  return (
    <StatementDialog
      title="Upload a module"
      verb="Create"
      sql={chosen.map(creating).join("\n")}
      isEditable
    >
      <label class="field">
        <span>
          A .wasm file, as <code>wasmill build</code> makes it
        </span>
        <input
          type="file"
          accept=".wasm"
          disabled={isBusy}
          onChange={(event) => upload(event.currentTarget.files?.[0])}
        />
      </label>
      <Problem>{error}</Problem>
      {module?.functions.map(({ name, overloads }) => (
        <label class="check" key={name}>
          <input type="checkbox" checked={!skipped.includes(name)} onChange={() => toggle(name)} />
          <code>{overloads[0]?.signature}</code>
          {exists(name) && <Badge tone="warn">replaces one</Badge>}
        </label>
      ))}
    </StatementDialog>
  );
}

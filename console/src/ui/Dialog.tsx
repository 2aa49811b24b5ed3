// Dialogs. Each change that the console drafts is shown as SQL in one, and waits for a click.

import type { ComponentChildren as Children } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { answers } from "../api/statements";
import { Editor } from "../sql/Editor";
import { Sql } from "../sql/Sql";
import { reloadAll, useAction } from "./hooks";
import { Button, Problem } from "./parts";
import { Shared, useWatched } from "./shared";

const opened = new Shared<Children>(null);
const notice = new Shared("");
let noticeTimer: number | undefined;

export const open = (dialog: Children) => opened.set(dialog);
export const close = () => opened.set(null);

/** Says in passing that something has been done. */
export function announce(text: string) {
  clearTimeout(noticeTimer);
  notice.set(text);
  noticeTimer = setTimeout(() => notice.set(""), 3000 + 40 * text.length);
}

/** Runs statements that change the server, and says how the last went. */
export async function change(sql: string) {
  const outcomes = await answers(sql).finally(reloadAll);
  announce(outcomes.at(-1)?.message ?? "Done");
}

/** Where dialogs and notices appear. */
export function Overlays() {
  const text = useWatched(notice).value;
  return (
    <>
      {useWatched(opened).value}
      <output class="notices">{text && <p>{text}</p>}</output>
    </>
  );
}

interface DialogProps {
  title: string;
  /** The name of the button that does what the dialog is for. */
  verb: string;
  isDangerous?: boolean;
  /** Without one, there is nothing to do yet. */
  onSubmit?(): Promise<unknown>;
  children?: Children;
}

export function Dialog({ title, verb, isDangerous, onSubmit, children }: DialogProps) {
  const [ref, { isBusy, error, act }] = [useRef<HTMLDialogElement>(null), useAction()];
  useLayoutEffect(() => ref.current?.showModal(), []);
  // Closed by its own method, it gives the focus back to what had it.
  const dismiss = () => ref.current?.close();
  const submit = (event: Event) => {
    event.preventDefault();
    if (onSubmit && !isBusy) act(() => onSubmit().then(dismiss));
  };
  return (
    <dialog ref={ref} aria-label={title} onClose={close}>
      <form onSubmit={submit}>
        <h2>{title}</h2>
        <div class="dialog-body">
          {children}
          <Problem>{error}</Problem>
        </div>
        <footer>
          <Button onClick={dismiss}>Cancel</Button>
          <Button tone={isDangerous ? "danger" : "primary"} disabled={!onSubmit || isBusy}>
            {verb}
          </Button>
        </footer>
      </form>
    </dialog>
  );
}

interface StatementProps extends Omit<DialogProps, "onSubmit"> {
  /** Empty while something is missing. */
  sql: string;
  isEditable?: boolean;
}

export function StatementDialog({ sql, isEditable, children, ...rest }: StatementProps) {
  const [edit, setEdit] = useState({ of: sql, text: sql });
  const text = edit.of === sql ? edit.text : sql;
  return (
    <Dialog {...rest} onSubmit={text ? () => change(text) : undefined}>
      {children}
      {sql && !isEditable && <Sql text={sql} />}
      {sql && isEditable && <Editor text={text} onChange={(text) => setEdit({ of: sql, text })} />}
    </Dialog>
  );
}

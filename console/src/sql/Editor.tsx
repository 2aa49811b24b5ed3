// SQL to be written.

import { acceptCompletion, autocompletion, closeBrackets } from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { SQLDialect } from "@codemirror/lang-sql";
import { bracketMatching, HighlightStyle, syntaxHighlighting } from "@codemirror/language";
import { linter, lintKeymap, type Diagnostic as Mark, setDiagnostics } from "@codemirror/lint";
import { EditorView, keymap, lineNumbers, placeholder } from "@codemirror/view";
import { tags } from "@lezer/highlight";
import { useEffect, useLayoutEffect, useRef } from "preact/hooks";
import { EXPLAIN, explain } from "../api/statements";
import { useLatest } from "../ui/hooks";
import { type Catalog, complete } from "./completion";
import { placeOf } from "./place";
import { CONTEXTUAL, RESERVED, TYPES } from "./quote";
import { firstWord, split } from "./split";

interface Props {
  text: string;
  onChange(text: string): void;
  onRun?(): void;
  onSelect?(from: number, to: number): void;
  catalog?: Catalog;
  /** The fault that running the text met. */
  fault?: Mark;
}

const spaced = (...sets: Set<string>[]) =>
  sets
    .flatMap((set) => [...set])
    .join(" ")
    .toLowerCase();
const dialect = SQLDialect.define({
  keywords: spaced(RESERVED, CONTEXTUAL),
  types: spaced(TYPES),
  identifierQuotes: '`"',
});

const colours = HighlightStyle.define([
  { tag: [tags.keyword, tags.bool, tags.null], color: "var(--sql-keyword)" },
  { tag: tags.typeName, color: "var(--sql-type)" },
  { tag: tags.string, color: "var(--sql-string)" },
  { tag: tags.special(tags.string), color: "inherit" },
  { tag: tags.number, color: "var(--sql-number)" },
  { tag: tags.comment, color: "var(--faint)" },
]);

const theme = EditorView.theme({
  "&": { maxHeight: "36vh", fontSize: "13px" },
  "&.cm-focused": { outline: "none" },
  ".cm-scroller": { fontFamily: "var(--mono)", lineHeight: "21px" },
  ".cm-content": { minHeight: "87px", padding: "12px 0", caretColor: "var(--text)" },
  ".cm-gutters": { background: "none", border: "none", color: "var(--faint)" },
  ".cm-lineNumbers .cm-gutterElement": { padding: "0 10px 0 16px" },
  ".cm-placeholder": { color: "var(--faint)" },
  ".cm-tooltip": {
    border: "1px solid var(--line)",
    borderRadius: "8px",
    background: "var(--surface)",
    boxShadow: "var(--lifted)",
  },
  ".cm-tooltip.cm-tooltip-autocomplete > ul": { fontFamily: "var(--mono)", padding: "4px" },
  ".cm-tooltip.cm-tooltip-autocomplete > ul > li": { padding: "3px 8px", borderRadius: "5px" },
  ".cm-tooltip.cm-tooltip-autocomplete > ul > li[aria-selected]": {
    background: "var(--accent-soft)",
    color: "var(--text)",
  },
  ".cm-completionMatchedText": { textDecoration: "none", color: "var(--accent)" },
  ".cm-completionDetail": { fontStyle: "normal", color: "var(--muted)", marginLeft: "1.5em" },
  ".cm-diagnostic-error": { border: "none", padding: "6px 10px" },
  ".cm-lintRange-error": {
    backgroundImage: "none !important",
    textDecoration: "underline wavy var(--bad)",
    textUnderlineOffset: "3px",
  },
});

/** Has the server plan the first statement, if that is a query. Later ones may depend on earlier. */
async function check(view: EditorView) {
  const [first] = split(view.state.doc.toString());
  // The text may be a link's. With no semicolon inside, no server could find a second statement.
  if (!first || firstWord(first.text) !== "SELECT" || /;./s.test(first.text)) return [];
  const mark = await explain(first.text).then(
    () => undefined,
    (error) => placeOf(error, first, EXPLAIN),
  );
  return mark ? [within(view, mark)] : [];
}

function within({ state: { doc } }: EditorView, mark: Mark) {
  return { ...mark, from: Math.min(mark.from, doc.length), to: Math.min(mark.to, doc.length) };
}

export function Editor(props: Props) {
  const [host, view, latest] = [
    useRef<HTMLDivElement>(null),
    useRef<EditorView | null>(null),
    useLatest(props),
  ];

  useLayoutEffect(() => {
    const run = () => {
      latest.current.onRun?.();
      return true;
    };
    const none = { sources: [], functions: [] };
    view.current = new EditorView({
      doc: latest.current.text,
      // Only in a shadow root does CodeMirror add its styles in a way that the page's policy allows.
      parent: host.current?.attachShadow({ mode: "open" }),
      extensions: [
        keymap.of([
          { key: "Mod-Enter", run },
          { key: "Tab", run: acceptCompletion },
          ...defaultKeymap,
          ...historyKeymap,
          ...lintKeymap,
        ]),
        autocompletion({
          icons: false,
          override: [(context) => complete(context, latest.current.catalog ?? none)],
        }),
        EditorView.updateListener.of(({ docChanged, state }) => {
          if (docChanged) latest.current.onChange(state.doc.toString());
          latest.current.onSelect?.(state.selection.main.from, state.selection.main.to);
        }),
        EditorView.contentAttributes.of({ "aria-label": "SQL" }),
        EditorView.domEventHandlers({
          // A browser that replaces coloured text gives the new an inline style, against the policy.
          beforeinput(event, editor) {
            // The editor may not have heard of the selection yet.
            const selection = (editor.root as Document).getSelection?.();
            const range = selection?.rangeCount ? selection.getRangeAt(0) : undefined;
            if (event.inputType !== "insertText" || !range || range.collapsed) return false;
            const anchor = editor.posAtDOM(range.startContainer, range.startOffset);
            const head = editor.posAtDOM(range.endContainer, range.endOffset);
            editor.dispatch({ selection: { anchor, head } });
            const typed = editor.state.replaceSelection(event.data ?? "");
            editor.dispatch(typed, { userEvent: "input.type" });
            return true;
          },
        }),
        EditorView.lineWrapping,
        placeholder("SELECT * FROM … EMIT CHANGES;"),
        linter(check, { delay: 500 }),
        [dialect.language, syntaxHighlighting(colours), theme, lineNumbers()],
        [history(), bracketMatching(), closeBrackets()],
      ],
    });
    return () => view.current?.destroy();
  }, []);

  useLayoutEffect(() => {
    const doc = view.current?.state.doc;
    if (doc && doc.toString() !== props.text) {
      view.current?.dispatch({ changes: { from: 0, to: doc.length, insert: props.text } });
    }
  }, [props.text]);

  useEffect(() => {
    const editor = view.current;
    editor?.dispatch(
      setDiagnostics(editor.state, props.fault ? [within(editor, props.fault)] : []),
    );
  }, [props.fault]);

  return <div class="editor" ref={host} />;
}

// The small parts that every page is made of.

import type { ComponentChildren as Children } from "preact";
import { Icon, type IconName } from "./Icon";

interface ButtonProps {
  icon?: IconName;
  /** For a button that has only an icon, this is its name. */
  title?: string;
  tone?: "primary" | "danger" | "quiet";
  disabled?: boolean;
  /** Without one, it submits its form. */
  onClick?(): void;
  children?: Children;
}

/** It is disabled only for ARIA, as the attribute would take the focus from a user who pressed it. */
export function Button({ icon, title, tone, disabled, onClick, children }: ButtonProps) {
  return (
    <button
      type={onClick ? "button" : "submit"}
      class={`button ${tone ?? ""} ${children ? "" : "square"}`}
      title={title}
      aria-disabled={disabled}
      onClick={(event) => (disabled ? event.preventDefault() : onClick?.())}
    >
      {icon && <Icon name={icon} />}
      {children}
    </button>
  );
}

type Tone = "good" | "warn" | "bad" | "plain";

export function Badge({ tone = "plain", children }: { tone?: Tone; children: Children }) {
  return <span class={`badge ${tone}`}>{children}</span>;
}

export function Problem({ children }: { children?: Children }) {
  return children ? (
    <div class="problem" role="alert">
      <Icon name="errors" />
      <pre>{children}</pre>
    </div>
  ) : null;
}

export function Empty(props: { icon: IconName; title: string; children?: Children }) {
  return (
    <div class="empty">
      <Icon name={props.icon} />
      <h2>{props.title}</h2>
      <p>{props.children}</p>
    </div>
  );
}

interface InputProps {
  label: Children;
  value: string;
  onChange(value: string): void;
}

interface TextProps extends InputProps {
  type?: "text" | "password" | "number";
  /** With these, it takes several lines. */
  rows?: number;
  placeholder?: string;
  autocomplete?: string;
  required?: boolean;
}

export function TextField({ label, onChange, type = "text", rows, ...rest }: TextProps) {
  const shared = {
    ...rest,
    spellcheck: false,
    onInput: (event: Event) => onChange((event.target as HTMLInputElement).value),
  };
  return (
    // biome-ignore lint/a11y/noLabelWithoutControl: either branch is one
    <label class="field">
      <span>{label}</span>
      {rows ? (
        <textarea rows={rows} {...shared} />
      ) : (
        <input type={type as "text"} step="any" {...shared} />
      )}
    </label>
  );
}

/** A value, or a value and what stands for it. */
type Choice = string | readonly [value: string, text: string];
const pairOf = (choice: Choice) => (typeof choice === "string" ? [choice, choice] : choice);

export function Select({ label, value, onChange, choices }: InputProps & { choices: Choice[] }) {
  return (
    <label class="field">
      <span>{label}</span>
      <select value={value} onChange={(event) => onChange(event.currentTarget.value)}>
        {choices.map(pairOf).map(([own, text]) => (
          <option key={own} value={own}>
            {text}
          </option>
        ))}
      </select>
    </label>
  );
}

export function Switch(props: InputProps & { label: string; choices: Choice[] }) {
  return (
    <fieldset class="switch" aria-label={props.label}>
      {props.choices.map(pairOf).map(([own, text]) => (
        <button
          key={own}
          type="button"
          aria-pressed={own === props.value}
          onClick={() => props.onChange(own)}
        >
          {text}
        </button>
      ))}
    </fieldset>
  );
}

export function Search({ label, value, onChange }: InputProps & { label: string }) {
  return (
    <label class="search">
      <Icon name="search" />
      <input
        type="search"
        aria-label={label}
        placeholder={label}
        value={value}
        onInput={(event) => onChange(event.currentTarget.value)}
      />
    </label>
  );
}

/** Names and values. One with no value is left out. */
export function Facts(props: { class?: "figures"; of: Record<string, Children> }) {
  const facts = Object.entries(props.of).filter(([, value]) => value || value === 0);
  return (
    <dl class={props.class ?? "facts"}>
      {facts.map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

export function Table({ columns, rows }: { columns: Children[]; rows: Children[][] }) {
  return (
    <table class="plain-table">
      <thead>
        <tr>
          {columns.map((name) => (
            <th>{name}</th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map((row) => (
          <tr>
            {row.map((cell) => (
              <td>{cell}</td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}

export function Section({ title, children }: { title: string; children: Children }) {
  return (
    <section class="section" aria-label={title}>
      <h3>{title}</h3>
      {children}
    </section>
  );
}

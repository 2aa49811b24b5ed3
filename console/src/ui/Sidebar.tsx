// The list at the side of a page.

import type { ComponentChildren as Children } from "preact";
import { Icon, type IconName } from "./Icon";

const STEPS: Record<string, number> = { ArrowUp: -1, ArrowLeft: -1, ArrowDown: 1, ArrowRight: 1 };

/** Lets the arrow keys move among the links in an element. */
export function moveAmongLinks(event: KeyboardEvent) {
  const links = [...(event.currentTarget as Element).querySelectorAll("a")];
  const [at, step] = [links.indexOf(event.target as HTMLAnchorElement), STEPS[event.key]];
  if (at < 0 || !step || event.altKey || event.metaKey) return;
  event.preventDefault();
  links[at + step]?.focus();
}

export function Sidebar(props: { label: string; top?: Children; children: Children }) {
  return (
    <aside class="sidebar">
      {props.top && <div class="sidebar-top">{props.top}</div>}
      <nav aria-label={props.label} onKeyDown={moveAmongLinks}>
        {props.children}
      </nav>
    </aside>
  );
}

export function Group({ title, children }: { title: string; children: Children[] }) {
  return children.length === 0 ? null : (
    <>
      <h3>{title}</h3>
      {children}
    </>
  );
}

interface EntryProps {
  href: string;
  name: string;
  icon?: IconName;
  note?: string;
  aside?: Children;
  isCurrent?: boolean;
  /** For all but the first of a long list, which Tab should pass in one step. */
  isSkipped?: boolean;
}

export function Entry({ href, name, icon, note, aside, isCurrent, isSkipped }: EntryProps) {
  return (
    <a
      class="entry"
      href={href}
      aria-current={isCurrent}
      tabIndex={isSkipped && !isCurrent ? -1 : 0}
    >
      {icon && <Icon name={icon} />}
      <span class="entry-text">
        <b title={name}>{name}</b>
      </span>
      {aside}
      {note && <small class="entry-note">{note}</small>}
    </a>
  );
}

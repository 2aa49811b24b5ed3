// The part of the address after `#`, which says what the page shows and never reaches the server.

import { Shared } from "./shared";

export type Parameters = Record<string, string | undefined>;

function read() {
  const [, page = "", query] = /^#\/(\w*)\??(.*)/s.exec(location.hash) ?? [];
  return { page, parameters: Object.fromEntries(new URLSearchParams(query)) as Parameters };
}

export const route = new Shared(read());
addEventListener("hashchange", () => route.set(read()));

// A link to the present address changes nothing, but its page should show what it names again.
addEventListener("click", ({ target }) => {
  if ((target as Element).closest("a")?.href === location.href) route.set(read());
});

export function link(page: string, parameters: Parameters = {}) {
  const given = Object.entries(parameters).filter(([, value]) => value !== undefined);
  const query = `${new URLSearchParams(given as string[][])}`;
  return `#/${page}${query && "?"}${query}`;
}

// Says in passing that something has been done.

import { Shared, useWatched } from "./shared";

const notice = new Shared("");
let timer: number | undefined;

export function announce(text: string) {
  clearTimeout(timer);
  notice.set(text);
  timer = setTimeout(() => notice.set(""), 3000 + 40 * text.length);
}

export function Notice() {
  const text = useWatched(notice).value;
  return <output class="notices">{text && <p>{text}</p>}</output>;
}

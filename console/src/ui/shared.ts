// Things that change outside the components that show them.

import { useLayoutEffect, useReducer } from "preact/hooks";

export class Watched {
  private readonly watchers = new Set<() => void>();

  /** Returns what stops the watching. */
  watch(watcher: () => void) {
    this.watchers.add(watcher);
    return () => void this.watchers.delete(watcher);
  }

  protected notify() {
    for (const watcher of this.watchers) watcher();
  }
}

export class Shared<T> extends Watched {
  constructor(public value: T) {
    super();
  }

  set(value: T) {
    this.value = value;
    this.notify();
  }
}

/** Renders the component again whenever `watched` changes. */
export function useWatched<T extends Watched | undefined>(watched: T) {
  const [, render] = useReducer((count: number, _: null) => count + 1, 0);
  useLayoutEffect(() => watched?.watch(() => render(null)), [watched]);
  return watched;
}

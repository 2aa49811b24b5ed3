// Hooks for loading, acting, measuring and waiting.

import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { messageOf } from "../api/http";
import { Shared, useWatched } from "./shared";

/** For callbacks that outlive the render that made them. */
export function useLatest<T>(value: T) {
  const latest = useRef(value);
  latest.current = value;
  return latest;
}

const changes = new Shared(0);

/** Says that a statement has changed the server, so that all that was loaded is loaded again. */
export const reloadAll = () => changes.set(changes.value + 1);

interface Loaded<T> {
  value?: T;
  error?: string;
}

/** Loads what `key` names, and again `everyMs` after each time, while the tab is in view. */
export function useLoad<T>(key: string, load: (signal: AbortSignal) => Promise<T>, everyMs = 0) {
  const [loaded, setLoaded] = useState<Loaded<T> & { key?: string }>({});
  const [latest, change] = [useLatest(load), useWatched(changes).value];
  useEffect(() => {
    const stop = new AbortController();
    let timer: number | undefined;
    const turn = async (isFirst: boolean) => {
      const outcome: Loaded<T> | false =
        (isFirst || !document.hidden) &&
        (await latest.current(stop.signal).then(
          (value) => ({ value }),
          (error) => ({ error: messageOf(error) }),
        ));
      if (stop.signal.aborted) return;
      if (outcome) {
        setLoaded((old) => ({ key, value: old.key === key ? old.value : undefined, ...outcome }));
      }
      if (everyMs > 0) timer = setTimeout(() => turn(false), everyMs);
    };
    turn(true);
    return () => {
      stop.abort();
      clearTimeout(timer);
    };
  }, [key, change, everyMs]);
  return loaded.key === key ? loaded : ({} as Loaded<T>);
}

/** Work that a person starts, with whether it is under way and why it last failed. */
export function useAction() {
  const [state, setState] = useState<{ isBusy?: boolean; error?: string }>({});
  const act = async (work: () => Promise<unknown>) => {
    setState({ isBusy: true });
    await work().then(
      () => setState({}),
      (error) => setState({ error: messageOf(error) }),
    );
  };
  return { ...state, act };
}

/** A ref for an element, and that element's inner size. */
export function useSize<T extends HTMLElement>() {
  const ref = useRef<T>(null);
  const [size, setSize] = useState({ width: 0, height: 0 });
  useLayoutEffect(() => {
    const element = ref.current as T;
    const measure = () => setSize({ width: element.clientWidth, height: element.clientHeight });
    const observer = new ResizeObserver(measure);
    observer.observe(element);
    measure();
    return () => observer.disconnect();
  }, []);
  return [ref, size] as const;
}

/** `value`, once it has stopped changing. */
export function useSettled<T>(value: T) {
  const [settled, setSettled] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(value), 250);
    return () => clearTimeout(timer);
  }, [value]);
  return settled;
}

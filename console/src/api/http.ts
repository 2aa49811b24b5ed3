// Requests to the server that served the page, with the login that the user has given.

import { Shared } from "../ui/shared";

/** Where in a statement the server found a fault. The span counts bytes, and the position characters. */
export interface Diagnostic {
  message: string;
  hint: string | null;
  statement: string;
  span: { start: number; end: number };
  position: [line: number, column: number];
}

export interface FailureBody {
  message: string;
  diagnostic?: Diagnostic;
}

/** The server's refusal. */
export class Failure extends Error {
  readonly diagnostic?: Diagnostic;

  constructor({ message, diagnostic }: FailureBody) {
    super(message);
    this.diagnostic = diagnostic;
  }
}

export const messageOf = (error: unknown) => (error instanceof Error ? error.message : `${error}`);

export type Login = { name: string; password: string } | { token: string };

const TOKEN = "wasmill.token";
const stored = sessionStorage.getItem(TOKEN);

export const login = new Shared<Login | undefined>(stored ? { token: stored } : undefined);
/** Whether the server has turned the present login away, or wants one. */
export const needsLogin = new Shared(false);

/** A token lasts as long as the tab. A password is never stored, as browsers write that to disk. */
export function setLogin(next: Login | undefined) {
  if (next && "token" in next) sessionStorage.setItem(TOKEN, next.token);
  else sessionStorage.removeItem(TOKEN);
  login.set(next);
  needsLogin.set(!next);
}

function authorization(given: Login) {
  if ("token" in given) return `Bearer ${given.token}`;
  const bytes = new TextEncoder().encode(`${given.name}:${given.password}`);
  return `Basic ${btoa(String.fromCharCode(...bytes))}`;
}

interface Options {
  body?: Blob | object;
  accept?: string;
  signal?: AbortSignal;
  login?: Login;
}

/** A response that is no error. `path` is relative, so that a proxy may add a prefix. */
export async function send(path: string, options: Options = {}): Promise<Response> {
  const { body, accept = "application/json", signal, login: given = login.value } = options;
  const headers = new Headers({ accept, "x-requested-with": "wasmill" });
  if (given) headers.set("authorization", authorization(given));
  const response = await fetch(path, {
    method: body ? "POST" : "GET",
    body: body instanceof Blob ? body : JSON.stringify(body),
    headers,
    signal,
  }).catch((error) => {
    throw signal?.aborted ? error : new Error("The server can't be reached.");
  });
  if (response.ok) return response;
  // A late answer to an earlier login says nothing of the present one.
  if (response.status === 401 && given === login.value) setLogin(undefined);
  const refusal = await response.json().catch(() => undefined);
  throw new Failure(refusal?.message ? refusal : { message: `HTTP status ${response.status}` });
}

export async function json<T>(path: string, options?: Options): Promise<T> {
  return (await send(path, options)).json();
}

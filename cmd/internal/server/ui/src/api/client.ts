import { parseJson } from "./json.ts";

const DEFAULT_TIMEOUT_MS = 60_000;

/** An error response from ruflo. */
export class ApiError extends Error {
  readonly status: number;
  readonly body: object;

  constructor(status: number, body: { error: string }) {
    super(body.error);
    this.status = status;
    this.body = body;
  }
}

/** No response from ruflo arrived, so the request may or may not have taken effect. */
export class ConnectionError extends Error {
  constructor(cause: unknown) {
    super("The server did not respond.", { cause });
  }
}

export function toError(thrown: unknown): Error {
  return thrown instanceof Error ? thrown : new Error(String(thrown));
}

export interface RequestOptions {
  /** The body as JSON text, so that a value that a user typed is sent unchanged. */
  body?: string;
  signal?: AbortSignal;
  timeoutMs?: number;
}

/** Sends a request to the API and returns the response body. It throws an ApiError or a ConnectionError. */
export async function requestText(method: string, path: string, options: RequestOptions = {}): Promise<string> {
  const timeout = AbortSignal.timeout(options.timeoutMs ?? DEFAULT_TIMEOUT_MS);
  const signal = options.signal ? AbortSignal.any([options.signal, timeout]) : timeout;
  let response: Response, text: string;
  try {
    response = await fetch("/api" + path, { method, body: options.body, signal });
    text = await response.text();
  } catch (error) {
    throw new ConnectionError(error);
  }
  const isJson = response.headers.get("Content-Type")?.startsWith("application/json") ?? false;
  if (response.ok && (isJson || text === "")) return text;
  // Any other body comes from a proxy, such as a 502 page during a restart.
  const body = isJson ? (parseJson(text) as { error?: unknown }) : {};
  if (typeof body.error !== "string") throw new ConnectionError(response.status);
  throw new ApiError(response.status, { ...body, error: body.error });
}

export async function request<T = unknown>(method: string, path: string, options?: RequestOptions): Promise<T> {
  return parseJson((await requestText(method, path, options)) || "null") as T;
}

export function post<T = unknown>(path: string, body: object = {}): Promise<T> {
  return request<T>("POST", path, { body: JSON.stringify(body) });
}

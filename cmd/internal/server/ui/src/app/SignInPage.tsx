import { useLayoutEffect, useState } from "preact/hooks";
import { post, toError } from "../api/client.ts";
import { buildPath } from "../api/paths.ts";
import { ErrorNote } from "../components/ErrorNote.tsx";
import { useTitle } from "../hooks/useTitle.ts";
import { replaceUrl, useUrl } from "./router.ts";

const RETURN_PATH_KEY = "returnPath";

const OIDC_ERRORS = new Map([
  ["denied", "Your account has no role on this server. Ask an administrator for access."],
  ["failed", "Single sign-on failed. The server's log has the cause."],
]);

/** Returns the page to open after signing in. The stored path survives opening a sign-in link in the same tab. */
function getReturnPath(url: URL): string {
  if (url.pathname !== "/signin") return url.pathname + url.search;
  const target = URL.parse(url.searchParams.get("next") ?? sessionStorage.getItem(RETURN_PATH_KEY) ?? "/", url);
  const isLocalPage = target?.origin === url.origin && !/^\/(\/|signin)/.test(target.pathname);
  return isLocalPage ? target.pathname + target.search : "/";
}

function leaveSignIn(returnPath: string) {
  sessionStorage.removeItem(RETURN_PATH_KEY);
  location.replace(returnPath);
}

export function SignInPage({ isSignedIn, hasOidc }: { isSignedIn: boolean; hasOidc: boolean }) {
  useTitle("Sign in");
  const url = useUrl();
  const returnPath = getReturnPath(url);
  const linkToken = new URLSearchParams(url.hash.slice(1)).get("token");
  const [token, setToken] = useState("");
  const [attempt, setAttempt] = useState<{ token: string; error?: Error }>();

  useLayoutEffect(() => {
    sessionStorage.setItem(RETURN_PATH_KEY, returnPath);
    if (linkToken) {
      setAttempt({ token: linkToken });
      replaceUrl(location.pathname + location.search); // keeps the token out of the browser's history
    } else if (isSignedIn && !attempt) {
      leaveSignIn(returnPath);
    }
  }, [returnPath, linkToken, isSignedIn, attempt]);

  useLayoutEffect(() => {
    if (!attempt || attempt.error) return;
    post("/session", { token: attempt.token }).then(
      () => leaveSignIn(returnPath),
      (error) => setAttempt({ ...attempt, error: toError(error) }),
    );
  }, [attempt, returnPath]);

  function handleSubmit(event: Event) {
    event.preventDefault();
    setAttempt({ token: token.trim() });
  }

  return (
    <main class="card signin">
      <img src="/icon.svg" alt="" width="40" height="40" />
      <h1>Sign in to ruflo</h1>
      {hasOidc && (
        <a class="button primary" target="_self" href={buildPath("/signin/oidc", { next: returnPath })}>
          Use single sign-on
        </a>
      )}
      <form class="stack" method="post" onSubmit={handleSubmit}>
        <p class="muted">
          Paste your token, or open the link that <code>ruflo serve</code> printed.
        </p>
        <label>
          Token
          <input
            id="token"
            type="password"
            autocomplete="current-password"
            required
            autofocus
            value={token}
            onInput={(event) => setToken(event.currentTarget.value)}
          />
        </label>
        <ErrorNote error={attempt?.error ?? OIDC_ERRORS.get(url.searchParams.get("error") ?? "")} />
        <button class={hasOidc ? undefined : "primary"}>Sign in</button>
      </form>
    </main>
  );
}

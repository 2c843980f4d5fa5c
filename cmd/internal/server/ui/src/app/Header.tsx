import { request } from "../api/client.ts";
import type { QuestionPage, User } from "../api/types.ts";
import { useResource } from "../api/useResource.ts";
import { ErrorNote } from "../components/ErrorNote.tsx";
import { formatCompactNumber } from "../format/number.ts";
import { useMutation } from "../hooks/useMutation.ts";
import { useUrl } from "./router.ts";
import { toggleTheme } from "./theme.ts";

const LINKS = [
  { label: "Flows", path: "/", pattern: /^\/(flow)?$/ },
  { label: "Runs", path: "/runs", pattern: /^\/runs/ },
  { label: "Questions", path: "/questions", pattern: /^\/questions/ },
  { label: "Pools", path: "/pools", pattern: /^\/pools/ },
  { label: "Alerts", path: "/alerts", pattern: /^\/alerts/ },
  { label: "Audit", path: "/audit", pattern: /^\/audit/ },
  { label: "Users", path: "/users", pattern: /^\/users/, isAdminOnly: true },
];

/** Ends the session. Loading a new document discards all data in memory. */
async function signOut() {
  await request("DELETE", "/session");
  location.assign("/signin");
}

export function Header({ user }: { user: User }) {
  const { pathname } = useUrl();
  const questionCount = useResource<QuestionPage>("/questions?limit=1", { intervalMs: 10_000 }).data?.total ?? 0;
  const { error, execute } = useMutation();
  return (
    <header class="bar">
      <a class="brand" href="/">
        <img src="/icon.svg" alt="" width="26" height="26" />
        ruflo
      </a>
      <nav aria-label="Pages">
        {LINKS.filter((link) => !link.isAdminOnly || user.role === "admin").map(({ label, path, pattern }) => (
          <a key={path} href={path} aria-current={pattern.test(pathname) ? "page" : undefined}>
            {label}
            {path === "/questions" && questionCount > 0 && (
              <span class="badge waiting">{formatCompactNumber(questionCount)}</span>
            )}
          </a>
        ))}
      </nav>
      <small class="muted clip user">
        {user.name} · {user.role}
      </small>
      <button class="quiet" aria-label="Switch between light and dark" onClick={toggleTheme}>
        ◐
      </button>
      <button class="quiet" onClick={() => execute(signOut)}>
        Sign out
      </button>
      <ErrorNote error={error} />
    </header>
  );
}

import type { Session } from "../api/types.ts";
import { useResource } from "../api/useResource.ts";
import { Loaded } from "../components/Loaded.tsx";
import { ConnectionBanner } from "./ConnectionBanner.tsx";
import { Header } from "./Header.tsx";
import { useUrl } from "./router.ts";
import { Routes } from "./Routes.tsx";
import { UserContext } from "./session.ts";
import { SignInPage } from "./SignInPage.tsx";

// The session request is cheap, so it doubles as the heartbeat that detects a hung server.
const HEARTBEAT = { intervalMs: 2000, timeoutMs: 5000 };

export function App() {
  const url = useUrl();
  const session = useResource<Session>("/session", HEARTBEAT);
  return (
    <>
      <Loaded resource={session}>
        {({ user, oidc }) =>
          user && url.pathname !== "/signin" ? (
            <UserContext.Provider value={user}>
              <Header user={user} />
              <main tabIndex={-1}>
                <Routes />
              </main>
            </UserContext.Provider>
          ) : (
            <SignInPage isSignedIn={user !== null} hasOidc={oidc} />
          )
        }
      </Loaded>
      <ConnectionBanner />
    </>
  );
}

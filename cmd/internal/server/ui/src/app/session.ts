import { createContext } from "preact";
import { useContext } from "preact/hooks";
import type { Role, User } from "../api/types.ts";

const ROLES: Role[] = ["viewer", "operator", "admin"];

export const UserContext = createContext<User | null>(null);

/** Reports whether the user has role or a higher one. The server enforces roles; the UI only hides controls. */
export function useHasRole(role: Role): boolean {
  const user = useContext(UserContext);
  return user !== null && ROLES.indexOf(user.role) >= ROLES.indexOf(role);
}

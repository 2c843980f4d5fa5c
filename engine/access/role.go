// Package access defines who may use a server: roles (role.go), named users and their tokens (users.go), and browser
// sessions (sessions.go).
package access

import (
	"fmt"
	"slices"
)

// Role is a set of permissions. Its values are stored. The empty role has none.
type Role string

// Each role includes the permissions of the previous one.
const (
	Viewer   Role = "viewer"
	Operator Role = "operator"
	Admin    Role = "admin"
)

// Roles lists the roles from the least to the most privileged.
var Roles = []Role{Viewer, Operator, Admin}

// ParseRole returns the role that name names.
func ParseRole(name string) (Role, error) {
	if !slices.Contains(Roles, Role(name)) {
		return "", fmt.Errorf("the role must be viewer, operator or admin, not %q", name)
	}
	return Role(name), nil
}

// Includes reports whether r has every permission of other.
func (r Role) Includes(other Role) bool { return slices.Index(Roles, r) >= slices.Index(Roles, other) }

// Identity is an authenticated caller. The zero value is an anonymous one.
type Identity struct {
	Name string `json:"name"`
	Role Role   `json:"role"`
}

// TokenIdentity is the caller who has the server's own token.
var TokenIdentity = Identity{Name: "RUFLO_TOKEN", Role: Admin}

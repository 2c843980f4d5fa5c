package view

import "github.com/ruflo-engine/ruflo/engine/access"

// NewUser is a user that was just added, with its token.
type NewUser struct {
	access.User
	Token string `json:"token"`
}

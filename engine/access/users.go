package access

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/runs"
)

const (
	userKeyPrefix = "user/"
	// A token is tokenPrefix, the user's name in hexadecimal, an underscore and a random secret.
	tokenPrefix  = "ruflo_"
	maxNameBytes = 254
)

// ErrInvalidUser is wrapped by the error for an invalid name or role.
var ErrInvalidUser = errors.New("invalid user")

// Directory stores the users and sessions of a workspace or cluster. Nothing is cached, so a change by any process
// applies to the next request.
type Directory struct{ Service *runs.Service }

// User is a named holder of a token.
type User struct {
	Identity
	Created time.Time `json:"created"`
}

type userRecord struct {
	User
	// TokenHash needs no salt or stretching, because the token has 130 random bits.
	TokenHash string `json:"token_hash"`
}

func hashSecret(secret string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(secret))) }

func isEqualSecret(a, b string) bool { return hmac.Equal([]byte(a), []byte(b)) }

// CheckName returns an error unless name is a valid name for a user or for a session.
func CheckName(name string) error {
	isInvalid := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("._-+@'", r)
	}
	switch {
	case name == "" || len(name) > maxNameBytes || strings.ContainsFunc(name, isInvalid) || strings.Trim(name, ".") == "":
		return fmt.Errorf("%w: a name has 1 to %d letters, digits or characters of ._-+@', but got %q", ErrInvalidUser, maxNameBytes, name)
	case strings.EqualFold(name, TokenIdentity.Name):
		return fmt.Errorf("%w: the name %s is reserved for the server's own token", ErrInvalidUser, name)
	}
	return nil
}

// AddUser stores a new user and returns it with its token, which cannot be read again. It is an ErrConflict if name is in use.
func (d Directory) AddUser(ctx context.Context, name string, role Role) (user User, token string, err error) {
	if _, err := ParseRole(string(role)); err != nil {
		return user, "", fmt.Errorf("%w: %w", ErrInvalidUser, err)
	}
	if err := CheckName(name); err != nil {
		return user, "", err
	}
	user, token = User{Identity{name, role}, d.Service.Now().Round(0)}, tokenPrefix+hex.EncodeToString([]byte(name))+"_"+rand.Text()
	err = backend.UpdateJSON(ctx, d.Service, userKeyPrefix+name, func(old *userRecord) (*userRecord, error) {
		if old != nil {
			return nil, backend.Conflictf("the user %s exists; to change its role or token, remove it and add it again", name)
		}
		return &userRecord{user, hashSecret(token)}, nil
	})
	if err != nil {
		return User{}, "", err
	}
	return user, token, d.Service.RecordAudit(ctx, runs.AuditEntry{Action: runs.AuditUserAdd, Detail: name + " as " + string(role)})
}

// ListUsers returns the users, sorted by name.
func (d Directory) ListUsers(ctx context.Context) (users []User, err error) {
	records, err := backend.ListJSON[userRecord](ctx, d.Service, userKeyPrefix, "", 0)
	for _, record := range records {
		users = append(users, record.Value.User)
	}
	return users, err
}

// RemoveUser deletes the user name, and ends every session with that name, including those from single sign-on. It is
// an ErrNotFound if there is neither.
func (d Directory) RemoveUser(ctx context.Context, name string) error {
	existed := false
	err := backend.UpdateJSON(ctx, d.Service, userKeyPrefix+name, func(old *userRecord) (*userRecord, error) {
		existed = old != nil
		return nil, nil
	})
	if err != nil {
		return err
	}
	sessionCount, err := d.deleteSessions(ctx, func(s session) bool { return s.Name == name && s.Source != sourceServerToken })
	if err != nil {
		return err
	} else if !existed && sessionCount == 0 {
		return backend.NotFoundf("there is no user %q", name)
	}
	return d.Service.RecordAudit(ctx, runs.AuditEntry{Action: runs.AuditUserRemove, Detail: name})
}

// findTokenUser returns the user that has token, or nil.
func (d Directory) findTokenUser(ctx context.Context, token string) (*userRecord, error) {
	rest, hasPrefix := strings.CutPrefix(token, tokenPrefix)
	encodedName, _, _ := strings.Cut(rest, "_")
	name, err := hex.DecodeString(encodedName)
	if !hasPrefix || err != nil || CheckName(string(name)) != nil {
		return nil, nil
	}
	user, err := backend.ReadJSON[userRecord](ctx, d.Service, userKeyPrefix+string(name))
	if user == nil || !isEqualSecret(user.TokenHash, hashSecret(token)) {
		return nil, err
	}
	return user, nil
}

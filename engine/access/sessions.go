package access

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/ruflo-engine/ruflo/engine/backend"
)

const (
	sessionKeyPrefix = "session/"
	// TokenSessionTTL applies to a session that began with a token, which can be revoked at any time.
	TokenSessionTTL = 30 * 24 * time.Hour
	// ProviderSessionTTL bounds how long a change at the identity provider takes to apply.
	ProviderSessionTTL = 12 * time.Hour
)

// sessionSource is the kind of credential that began a session. Its values are stored.
type sessionSource string

const (
	sourceServerToken sessionSource = "server_token"
	sourceUserToken   sessionSource = "user_token"
	sourceProvider    sessionSource = "provider"
)

// session is stored under the hash of its secret.
type session struct {
	Identity
	Source sessionSource `json:"source"`
	// Binding is the hash of the secret and the result of readCredential. The session ends when that result changes.
	Binding string    `json:"binding"`
	Expires time.Time `json:"expires"`
}

// Authenticator identifies the callers of one server. Its methods return the zero Identity for invalid credentials.
type Authenticator struct {
	Directory
	// Token is the server's own token. If IsTokenGenerated is true, it changes at each start, which ends no session.
	Token            string
	IsTokenGenerated bool
	// ProviderConfig is any text that changes with the single sign-on settings. It is empty if there are none.
	ProviderConfig string
}

// AuthenticateToken returns the holder of token.
func (a Authenticator) AuthenticateToken(ctx context.Context, token string) (Identity, error) {
	if isEqualSecret(token, a.Token) {
		return TokenIdentity, nil
	}
	user, err := a.findTokenUser(ctx, token)
	if user == nil {
		return Identity{}, err
	}
	return user.Identity, nil
}

// AuthenticateSession returns the owner of the session that has secret.
func (a Authenticator) AuthenticateSession(ctx context.Context, secret string) (Identity, error) {
	stored, err := backend.ReadJSON[session](ctx, a.Service, sessionKeyPrefix+hashSecret(secret))
	if stored == nil || !a.Service.Now().Before(stored.Expires) {
		return Identity{}, err
	}
	credential, err := a.readCredential(ctx, *stored)
	if err != nil || !isEqualSecret(stored.Binding, hashSecret(secret+credential)) {
		return Identity{}, err
	}
	return stored.Identity, nil
}

// readCredential returns the current value of what s depends on.
func (a Authenticator) readCredential(ctx context.Context, s session) (string, error) {
	switch {
	case s.Source == sourceProvider:
		return a.ProviderConfig, nil
	case s.Source == sourceServerToken && a.IsTokenGenerated:
		return "", nil
	case s.Source == sourceServerToken:
		return a.Token, nil
	}
	user, err := backend.ReadJSON[userRecord](ctx, a.Service, userKeyPrefix+s.Name)
	if user == nil {
		return "", err
	}
	return user.TokenHash, nil
}

// BeginTokenSession returns the secret of a new session for the holder of token, or "" if token is invalid.
func (a Authenticator) BeginTokenSession(ctx context.Context, token string) (secret string, err error) {
	identity, err := a.AuthenticateToken(ctx, token)
	switch identity {
	case Identity{}:
		return "", err
	case TokenIdentity:
		s := session{Identity: identity, Source: sourceServerToken}
		credential, _ := a.readCredential(ctx, s) // it reads no record for this source
		return a.beginSession(ctx, s, credential, TokenSessionTTL)
	}
	return a.beginSession(ctx, session{Identity: identity, Source: sourceUserToken}, hashSecret(token), TokenSessionTTL)
}

// BeginProviderSession returns the secret of a new session for an identity that the identity provider has verified.
func (a Authenticator) BeginProviderSession(ctx context.Context, identity Identity) (secret string, err error) {
	return a.beginSession(ctx, session{Identity: identity, Source: sourceProvider}, a.ProviderConfig, ProviderSessionTTL)
}

// beginSession also deletes the expired sessions.
func (d Directory) beginSession(ctx context.Context, s session, credential string, ttl time.Duration) (secret string, err error) {
	now := d.Service.Now().Round(0)
	if _, err := d.deleteSessions(ctx, func(other session) bool { return other.Expires.Before(now) }); err != nil {
		return "", err
	}
	secret = rand.Text()
	s.Binding, s.Expires = hashSecret(secret+credential), now.Add(ttl)
	return secret, backend.UpdateJSON(ctx, d.Service, sessionKeyPrefix+hashSecret(secret), func(*session) (*session, error) { return &s, nil })
}

// EndSession deletes the session that has secret, if there is one.
func (d Directory) EndSession(ctx context.Context, secret string) error {
	key := sessionKeyPrefix + hashSecret(secret)
	// The caller is not authenticated, so an unknown secret must not cause a write.
	if stored, err := d.Service.ReadRecord(ctx, key); stored == nil {
		return err
	}
	return backend.DeleteRecord(ctx, d.Service, key)
}

func (d Directory) deleteSessions(ctx context.Context, isSelected func(session) bool) (count int, err error) {
	records, err := backend.ListJSON[session](ctx, d.Service, sessionKeyPrefix, "", 0)
	for i := 0; i < len(records) && err == nil; i++ {
		if isSelected(records[i].Value) {
			count, err = count+1, backend.DeleteRecord(ctx, d.Service, records[i].Key)
		}
	}
	return count, err
}

package server

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/ruflo-engine/ruflo/engine/access"
)

const (
	// OIDCCallbackPath is the path of the redirect URL.
	OIDCCallbackPath = "/signin/oidc/callback"
	// loginTTL limits the time at the identity provider, and providerTimeout each request to it.
	loginTTL, providerTimeout = 15 * time.Minute, 20 * time.Second
	// maxNextBytes keeps the login cookie within the 4 KB limit of browsers.
	maxNextBytes = 1000
)

// OIDCConfig is the configuration of single sign-on with OpenID Connect.
type OIDCConfig struct {
	Issuer, ClientID, ClientSecret string
	// RedirectURL, if empty, is derived from each request.
	RedirectURL            string
	NameClaim, GroupsClaim string
	// Roles maps a group to its role. A person in none of the groups is not admitted.
	Roles map[string]access.Role
}

// formatAdmissionRules returns the settings that decide who gets which role, or "" if c is nil.
func (c *OIDCConfig) formatAdmissionRules() string {
	if c == nil {
		return ""
	}
	return fmt.Sprintf("%q %q %q %q %q", c.Issuer, c.ClientID, c.NameClaim, c.GroupsClaim, c.Roles)
}

var errNoRole = errors.New("none of the groups has a role")

// identify returns the identity that claims describe, with the highest role of its groups.
func (c *OIDCConfig) identify(claims map[string]any) (identity access.Identity, err error) {
	identity.Name, _ = claims[c.NameClaim].(string)
	if err := access.CheckName(identity.Name); err != nil {
		return identity, fmt.Errorf("the claim %s: %w", c.NameClaim, err)
	}
	// Some providers encode this claim as a string.
	if c.NameClaim == "email" && fmt.Sprint(claims["email_verified"]) == "false" {
		return identity, fmt.Errorf("the provider has not verified the address %s", identity.Name)
	}
	groups, isList := claims[c.GroupsClaim].([]any)
	if !isList {
		groups = []any{claims[c.GroupsClaim]}
	}
	for _, group := range groups {
		if name, isString := group.(string); isString && !identity.Role.Includes(c.Roles[name]) {
			identity.Role = c.Roles[name]
		}
	}
	if identity.Role == "" {
		return identity, fmt.Errorf("%s has the claim %s = %v: %w", identity.Name, c.GroupsClaim, claims[c.GroupsClaim], errNoRole)
	}
	return identity, nil
}

func (c *OIDCConfig) getRedirectURL(r *http.Request) string {
	derived := url.URL{Scheme: "http", Host: r.Host, Path: OIDCCallbackPath}
	if isHTTPS(r) {
		derived.Scheme = "https"
	}
	return cmp.Or(c.RedirectURL, derived.String())
}

// discoverProvider is called for each sign-in, so that the server starts and keeps working while the provider is down.
func (c *OIDCConfig) discoverProvider(ctx context.Context, r *http.Request) (*oidc.Provider, *oauth2.Config, error) {
	provider, err := oidc.NewProvider(ctx, c.Issuer)
	if err != nil {
		return nil, nil, err
	}
	var metadata struct {
		Scopes []string `json:"scopes_supported"`
	}
	err = provider.Claims(&metadata)
	scopes := []string{oidc.ScopeOpenID, "profile", "email"}
	if slices.Contains(metadata.Scopes, "groups") {
		scopes = append(scopes, "groups")
	}
	return provider, &oauth2.Config{ClientID: c.ClientID, ClientSecret: c.ClientSecret, Endpoint: provider.Endpoint(), RedirectURL: c.getRedirectURL(r), Scopes: scopes}, err
}

// sanitizeNext returns next if every browser resolves it to this origin, and otherwise "/".
func sanitizeNext(next string) string {
	isUnsafe := func(r rune) bool { return r == '\\' || unicode.IsControl(r) }
	if !strings.HasPrefix(next, "/") || strings.HasPrefix(next, "//") || strings.ContainsFunc(next, isUnsafe) || len(next) > maxNextBytes {
		return "/"
	}
	return next
}

// getLoginCookieName names the cookie that ties state to the browser that began the sign-in. Each tab has its own.
func getLoginCookieName(r *http.Request, state string) string {
	return getCookieName(r) + "-login-" + state
}

// withOIDC redirects to the sign-in page if handle fails. handle returns the page that was requested.
func (s *Server) withOIDC(handle func(context.Context, http.ResponseWriter, *http.Request) (next string, err error)) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		if s.OIDC == nil {
			return newHTTPError(http.StatusNotFound, "single sign-on is not configured: start the server with --oidc-issuer")
		}
		ctx, cancel := context.WithTimeout(r.Context(), providerTimeout)
		defer cancel()
		if next, err := handle(ctx, w, r); err != nil {
			code := "failed"
			if errors.Is(err, errNoRole) {
				code = "denied"
			}
			s.Log.Warn().Err(err).Msg("single sign-on " + code)
			http.Redirect(w, r, "/signin?"+url.Values{"error": {code}, "next": {sanitizeNext(next)}}.Encode(), http.StatusSeeOther)
		}
		return nil
	}
}

func (s *Server) beginLogin(ctx context.Context, w http.ResponseWriter, r *http.Request) (next string, err error) {
	next = sanitizeNext(r.URL.Query().Get("next"))
	_, client, err := s.OIDC.discoverProvider(ctx, r)
	if err != nil {
		return next, err
	}
	state, nonce, verifier := rand.Text(), rand.Text(), oauth2.GenerateVerifier()
	login := url.Values{"nonce": {nonce}, "verifier": {verifier}, "next": {next}}
	setCookie(w, getLoginCookieName(r, state), login.Encode(), loginTTL, strings.HasPrefix(client.RedirectURL, "https:"))
	http.Redirect(w, r, client.AuthCodeURL(state, oidc.Nonce(nonce), oauth2.S256ChallengeOption(verifier)), http.StatusSeeOther)
	return next, nil
}

func (s *Server) finishLogin(ctx context.Context, w http.ResponseWriter, r *http.Request) (next string, err error) {
	cookie, err := r.Cookie(getLoginCookieName(r, r.URL.Query().Get("state")))
	if err != nil {
		return "", errors.New("this browser did not begin a sign-in with that state, or it has expired")
	}
	isSecure := strings.HasPrefix(s.OIDC.getRedirectURL(r), "https:")
	setCookie(w, cookie.Name, "", -time.Second, isSecure)
	login, _ := url.ParseQuery(cookie.Value) // the provider rejects a missing verifier
	next = sanitizeNext(login.Get("next"))
	claims, err := s.OIDC.readClaims(ctx, r, login)
	if err != nil {
		return next, err
	}
	identity, err := s.OIDC.identify(claims)
	if err != nil {
		return next, err
	}
	secret, err := s.access.BeginProviderSession(ctx, identity)
	if err = errors.Join(err, s.endSession(r)); err != nil {
		return next, err
	}
	setCookie(w, getCookieName(r), secret, access.ProviderSessionTTL, isSecure)
	http.Redirect(w, r, next, http.StatusSeeOther)
	return next, nil
}

// readClaims exchanges the code in r, and returns the verified claims.
func (c *OIDCConfig) readClaims(ctx context.Context, r *http.Request, login url.Values) (claims map[string]any, err error) {
	query := r.URL.Query()
	if query.Has("error") {
		return nil, fmt.Errorf("the provider returned %q: %q", query.Get("error"), query.Get("error_description"))
	}
	provider, client, err := c.discoverProvider(ctx, r)
	if err != nil {
		return nil, err
	}
	token, err := client.Exchange(ctx, query.Get("code"), oauth2.VerifierOption(login.Get("verifier")))
	if err != nil {
		return nil, err
	}
	encoded, _ := token.Extra("id_token").(string)
	idToken, err := provider.VerifierContext(ctx, &oidc.Config{ClientID: c.ClientID}).Verify(ctx, encoded)
	if err != nil {
		return nil, err
	} else if idToken.Nonce == "" || idToken.Nonce != login.Get("nonce") {
		return nil, errors.New("the ID token has the wrong nonce")
	}
	if err := idToken.Claims(&claims); err != nil || claims[c.NameClaim] != nil && claims[c.GroupsClaim] != nil || provider.UserInfoEndpoint() == "" {
		return claims, err
	}
	// Many providers return the claims of scopes only from the UserInfo endpoint.
	info, err := provider.UserInfo(ctx, oauth2.StaticTokenSource(token))
	if err != nil {
		return nil, err
	} else if info.Subject != idToken.Subject {
		return nil, errors.New("the UserInfo response has another subject than the ID token")
	}
	merged := map[string]any{}
	err = info.Claims(&merged)
	maps.Copy(merged, claims)
	return merged, err
}

package server

import (
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/ruflo-engine/ruflo/engine/access"
)

// getCookieName includes the port, because cookies are shared between the ports of one host.
func getCookieName(r *http.Request) string {
	_, port, _ := net.SplitHostPort(r.Host)
	return "ruflo" + port
}

// setCookie deletes the cookie name if ttl is negative.
func setCookie(w http.ResponseWriter, name, value string, ttl time.Duration, isSecure bool) {
	http.SetCookie(w, &http.Cookie{
		Name: name, Value: value, Path: "/", MaxAge: int(ttl.Seconds()), HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: isSecure,
	})
}

// isHTTPS reports whether the browser reaches the server through a TLS proxy.
func isHTTPS(r *http.Request) bool {
	return strings.HasPrefix(r.Header.Get("Origin"), "https:") || r.Header.Get("X-Forwarded-Proto") == "https"
}

type sessionState struct {
	User *access.Identity `json:"user"`
	OIDC bool             `json:"oidc"`
}

func (s *Server) getSession(w http.ResponseWriter, r *http.Request) error {
	caller, err := s.authenticate(r)
	if err != nil {
		return err
	}
	state := sessionState{OIDC: s.OIDC != nil}
	if caller.Role != "" {
		state.User = &caller
	}
	return writeJSON(w, http.StatusOK, state)
}

func (s *Server) signIn(w http.ResponseWriter, r *http.Request) error {
	var body struct {
		Token string `json:"token"`
	}
	if err := readBody(r, &body); err != nil {
		return err
	}
	secret, err := s.access.BeginTokenSession(r.Context(), strings.TrimSpace(body.Token))
	if err != nil {
		return err
	} else if secret == "" {
		return newHTTPError(http.StatusUnauthorized, "the token is invalid: use your own token, or the link that ruflo serve printed")
	}
	if err := s.endSession(r); err != nil {
		return err
	}
	setCookie(w, getCookieName(r), secret, access.TokenSessionTTL, isHTTPS(r))
	w.WriteHeader(http.StatusNoContent)
	return nil
}

func (s *Server) signOut(w http.ResponseWriter, r *http.Request) error {
	if err := s.endSession(r); err != nil {
		return err
	}
	setCookie(w, getCookieName(r), "", -time.Second, isHTTPS(r))
	w.WriteHeader(http.StatusNoContent)
	return nil
}

// endSession ends the session of the request's cookie, if it has one.
func (s *Server) endSession(r *http.Request) error {
	cookie, err := r.Cookie(getCookieName(r))
	if err != nil {
		return nil
	}
	return s.access.EndSession(r.Context(), cookie.Value)
}

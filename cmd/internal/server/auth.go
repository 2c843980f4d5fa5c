package server

import (
	"context"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/ruflo-engine/ruflo/engine/access"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/engine/runs"
)

const (
	maxBodyBytes             = 8 << 20
	reauthenticationInterval = time.Second
	contentPolicy            = "default-src 'self'; img-src 'self' data:; object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)

// checkRequest checks the Host and Origin of every request.
func (s *Server) checkRequest(next http.Handler) http.Handler {
	return handler(func(w http.ResponseWriter, r *http.Request) error {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		r.Body = http.MaxBytesReader(w, r.Body, maxBodyBytes)
		switch {
		case !s.isAllowedHost(r.Host):
			return newHTTPError(http.StatusForbidden, "the Host %q is not allowed: start it with --allow-host for that name", r.Host)
		case !s.isAllowedOrigin(r):
			return newHTTPError(http.StatusForbidden, "the Origin %q is not allowed", r.Header.Get("Origin"))
		}
		return action.RecoverPanic(func() error { next.ServeHTTP(w, r); return nil })
	})
}

// authorize calls the handler of endpoint if the caller has its role.
func (s *Server) authorize(endpoint route) handler {
	if endpoint.role == "" {
		return endpoint.handle
	}
	return func(w http.ResponseWriter, r *http.Request) error {
		switch caller, err := s.authenticate(r); {
		case err != nil:
			return err
		case caller.Role.Includes(endpoint.role):
			ctx, stop := context.WithCancel(r.Context())
			defer stop()
			r = r.WithContext(ctx)
			defer time.AfterFunc(reauthenticationInterval, func() { s.stopWhenRevoked(r, stop) }).Stop()
			return endpoint.handle(w, withCaller(r, caller))
		case caller.Role != "":
			return newHTTPError(http.StatusForbidden, "this request requires the role %s, and %s has the role %s", endpoint.role, caller.Name, caller.Role)
		case isRead(r) && !strings.HasPrefix(r.URL.Path, "/api/") && strings.Contains(r.Header.Get("Accept"), "text/html"):
			http.Redirect(w, r, "/signin?"+url.Values{"next": {r.URL.RequestURI()}}.Encode(), http.StatusSeeOther)
			return nil
		}
		w.Header().Set("WWW-Authenticate", "Bearer")
		return newHTTPError(http.StatusUnauthorized, "send a valid token in the header Authorization: Bearer TOKEN")
	}
}

// stopWhenRevoked ends a long request, such as a stream, once its credentials are no longer valid.
func (s *Server) stopWhenRevoked(r *http.Request, stop func()) {
	for err := r.Context().Err(); err == nil; err = host.Sleep(r.Context(), reauthenticationInterval) {
		if caller, err := s.authenticate(r); err == nil && caller.Role == "" {
			stop()
		}
	}
}

type callerKey struct{}

func withCaller(r *http.Request, caller access.Identity) *http.Request {
	return r.WithContext(runs.WithActor(context.WithValue(r.Context(), callerKey{}, caller), caller.Name))
}

// getCaller returns the zero Identity on a public route.
func getCaller(r *http.Request) access.Identity {
	caller, _ := r.Context().Value(callerKey{}).(access.Identity)
	return caller
}

// isAllowedHost rejects unknown host names, to prevent DNS rebinding. IP addresses cannot be rebound, so all are
// accepted.
func (s *Server) isAllowedHost(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	_, err := netip.ParseAddr(name)
	return err == nil || strings.EqualFold(name, "localhost") || s.isAllowedName(name)
}

func (s *Server) isAllowedName(name string) bool {
	return slices.ContainsFunc(s.Hosts, func(host string) bool {
		return strings.EqualFold((&url.URL{Host: host}).Hostname(), name)
	})
}

func (s *Server) isAllowedOrigin(r *http.Request) bool {
	text := r.Header.Get("Origin")
	if text == "" {
		return true
	}
	origin, err := url.Parse(text)
	if err != nil {
		return false
	}
	// Behind a proxy that rewrites Host, the browser's fetch metadata identifies a same-origin request.
	return strings.EqualFold(origin.Host, r.Host) ||
		s.isAllowedName(origin.Hostname()) && r.Header.Get("Sec-Fetch-Site") == "same-origin"
}

func isRead(r *http.Request) bool { return r.Method == http.MethodGet || r.Method == http.MethodHead }

// authenticate returns the caller of r, or the zero Identity if r has no valid credentials.
func (s *Server) authenticate(r *http.Request) (access.Identity, error) {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return s.access.AuthenticateToken(r.Context(), strings.TrimSpace(token))
	}
	// A browser sends the cookie automatically, so a write request also requires an Origin header.
	cookie, err := r.Cookie(getCookieName(r))
	if err != nil || !isRead(r) && r.Header.Get("Origin") == "" {
		return access.Identity{}, nil
	}
	return s.access.AuthenticateSession(r.Context(), cookie.Value)
}

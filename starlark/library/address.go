package library

import (
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/ruflo-engine/ruflo/engine/host"
)

// ParseAddress parses URL[@REF] into an unresolved pin. A relative path in address starts at cwd.
func (l *Lock) ParseAddress(address, cwd string) (pin Pin, err error) {
	pin.URL = address
	// An @ before the path ends a user name, as in git@host:repo.
	if atIndex := strings.LastIndexByte(address, '@'); atIndex > findPathStart(address) && !pathExists(host.Resolve(cwd, address)) {
		pin.URL, pin.Ref = address[:atIndex], address[atIndex+1:]
	}
	if containsCredential(pin.URL) {
		return Pin{}, errors.New("the URL contains a password or token, which " + LockName +
			" would publish; remove it, and use a git credential helper or an ssh key")
	}
	if isLocal(pin.URL) && !filepath.IsAbs(pin.URL) {
		if pin.URL, err = filepath.Rel(filepath.Dir(l.Path), host.Resolve(cwd, pin.URL)); err != nil {
			return Pin{}, err
		}
		if !isLocal(pin.URL) {
			pin.URL = "./" + pin.URL
		}
	}
	return pin, nil
}

func (l *Lock) getRemoteURL(pin Pin) string {
	if isLocal(pin.URL) {
		return host.Resolve(filepath.Dir(l.Path), pin.URL)
	}
	return pin.URL
}

// isLocal follows git's rule: a colon before the first slash means a host.
func isLocal(address string) bool {
	first, _, _ := strings.Cut(address, "/")
	return !strings.Contains(first, ":")
}

func findPathStart(address string) int {
	if isLocal(address) {
		return 0
	}
	scheme, rest, isURL := strings.Cut(address, "://")
	if !isURL {
		return strings.IndexByte(address, ':')
	}
	host, _, _ := strings.Cut(rest, "/")
	return len(scheme + "://" + host)
}

// containsCredential is also true for an HTTP user name without a password, a common form of token.
func containsCredential(address string) bool {
	parsed, err := url.Parse(address)
	if err != nil || parsed.User == nil {
		return false
	}
	_, hasPassword := parsed.User.Password()
	return hasPassword || strings.HasPrefix(parsed.Scheme, "http")
}

func pathExists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

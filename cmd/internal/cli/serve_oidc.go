package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"os"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/ruflo-engine/ruflo/cmd/internal/server"
	"github.com/ruflo-engine/ruflo/engine/access"
)

func oidcFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "oidc-issuer", Usage: "offer sign-in with the OpenID Connect provider at `URL`"},
		&cli.StringFlag{Name: "oidc-client-id", Usage: "the client's `ID`; its secret is $RUFLO_OIDC_CLIENT_SECRET"},
		&cli.StringSliceFlag{Name: "oidc-role", Usage: "admit a group's members as `GROUP=ROLE`; may be repeated"},
		&cli.StringFlag{Name: "oidc-redirect-url", Usage: "the callback's `URL`, if a proxy rewrites the host"},
		&cli.StringFlag{Name: "oidc-name-claim", Usage: "take names from `CLAIM` (email by default)"},
		&cli.StringFlag{Name: "oidc-groups-claim", Usage: "take groups from `CLAIM` (groups by default)"},
	}
}

// parseOIDCConfig returns nil if none of oidcFlags is set.
func (c *invocation) parseOIDCConfig() (*server.OIDCConfig, error) {
	isConfigured := false
	for _, flag := range oidcFlags() {
		isConfigured = isConfigured || c.IsSet(flag.Names()[0])
	}
	if !isConfigured {
		return nil, nil
	}
	config := &server.OIDCConfig{
		Issuer: c.String("oidc-issuer"), ClientID: c.String("oidc-client-id"), ClientSecret: strings.TrimSpace(os.Getenv("RUFLO_OIDC_CLIENT_SECRET")),
		RedirectURL: c.String("oidc-redirect-url"), NameClaim: cmp.Or(c.String("oidc-name-claim"), "email"),
		GroupsClaim: cmp.Or(c.String("oidc-groups-claim"), "groups"), Roles: map[string]access.Role{},
	}
	for _, pair := range c.StringSlice("oidc-role") {
		// A group from LDAP contains equals signs.
		group, name, found := strings.CutLast(pair, "=")
		role, err := access.ParseRole(name)
		if !found || group == "" || err != nil {
			return nil, fmt.Errorf("--oidc-role expects GROUP=viewer, GROUP=operator or GROUP=admin, but got %q", pair)
		}
		if config.Roles[group] != "" {
			return nil, fmt.Errorf("--oidc-role names the group %q twice", group)
		}
		config.Roles[group] = role
	}
	if len(config.Roles) == 0 {
		printNotice("Single sign-on admits nobody until --oidc-role GROUP=ROLE names a group.")
	}
	return config, checkOIDCConfig(config)
}

func checkOIDCConfig(config *server.OIDCConfig) error {
	if config.Issuer == "" || config.ClientID == "" {
		return errors.New("single sign-on requires both --oidc-issuer and --oidc-client-id")
	}
	if issuer, err := url.Parse(config.Issuer); err != nil || issuer.Scheme != "https" && !isLoopbackHTTP(issuer) {
		return fmt.Errorf("--oidc-issuer expects an https:// URL, or an http:// URL on loopback, but got %q", config.Issuer)
	}
	if redirect, err := url.Parse(config.RedirectURL); config.RedirectURL != "" && (err != nil || redirect.Host == "" || redirect.Path != server.OIDCCallbackPath) {
		return fmt.Errorf("--oidc-redirect-url expects a URL such as https://flows.example.com%s, but got %q", server.OIDCCallbackPath, config.RedirectURL)
	}
	return nil
}

func isLoopbackHTTP(location *url.URL) bool {
	address, _ := netip.ParseAddr(location.Hostname()) // the zero value is not a loopback address
	return location.Scheme == "http" && (address.IsLoopback() || location.Hostname() == "localhost")
}

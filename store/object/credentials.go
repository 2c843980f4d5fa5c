package object

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/minio/minio-go/v7/pkg/credentials"
)

const (
	// reloadInterval is how long credentials without an expiration are cached,
	// so that a long-lived process notices a rewritten credentials file.
	reloadInterval = 10 * time.Second
	// probeInterval is how long requests stay anonymous after the instance metadata service failed.
	probeInterval = time.Minute
)

// retrieveFunc fetches the current credentials of one identity.
type retrieveFunc func(*credentials.CredContext) (credentials.Value, error)

// identity is a credentials.Provider with a single source. An error of that
// source fails the request: no other source is tried.
type identity struct {
	credentials.Expiry
	source      string
	retrieve    retrieveFunc
	isAnonymous atomic.Bool
}

// selectIdentity returns the first source that is configured.
func selectIdentity(config *config) (*identity, error) {
	id := &identity{}
	switch {
	case config.hasEnvironmentKeys():
		id.source, id.retrieve = "AWS_ACCESS_KEY_ID", config.retrieveEnvironmentKeys
		_, err := id.retrieve(nil)
		return id, err
	case config.getenv("AWS_PROFILE") != "" || config.profile.hasCredentials():
		id.source = fmt.Sprintf("the AWS profile %q", config.profile.name)
		id.retrieve = func(cc *credentials.CredContext) (credentials.Value, error) {
			return config.retrieveProfile(cc, config.profile.name, nil)
		}
	// minio-go reads the variables of the next two sources from the process's environment.
	case os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE") != "":
		id.source, id.retrieve = "AWS_WEB_IDENTITY_TOKEN_FILE", (&credentials.IAM{Endpoint: config.stsEndpoint()}).RetrieveWithCredContext
	case hasContainerRole():
		id.source, id.retrieve = "the container's role", retrieveContainerRole
	default:
		id.source, id.retrieve = "the instance's role", config.newOptionalInstanceRole()
	}
	return id, nil
}

func (id *identity) Retrieve() (credentials.Value, error) {
	return id.RetrieveWithCredContext(&credentials.CredContext{})
}

func (id *identity) RetrieveWithCredContext(s3Context *credentials.CredContext) (credentials.Value, error) {
	// The client in s3Context would add the S3 endpoint's path to every request.
	value, err := id.retrieve(&credentials.CredContext{Context: s3Context.Context, Client: &http.Client{Timeout: time.Minute}})
	if err == nil && !value.SignerType.IsAnonymous() && (value.AccessKeyID == "" || value.SecretAccessKey == "") {
		err = errors.New("the access key or the secret key is empty")
	}
	if err != nil {
		return credentials.Value{}, fmt.Errorf("cannot get credentials from %s: %w", id.source, err)
	}
	id.isAnonymous.Store(value.SignerType.IsAnonymous())
	id.SetExpiration(cmp.Or(value.Expiration, time.Now().Add(reloadInterval)), credentials.DefaultExpiryWindow)
	return value, nil
}

// describe returns the source of the signing credentials, for an error message.
func (id *identity) describe() string {
	if id.isAnonymous.Load() {
		return "no credentials were found; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"
	}
	return "the credentials are from " + id.source
}

func (c *config) environmentKeys() credentials.Value {
	return credentials.Value{
		AccessKeyID:     cmp.Or(c.getenv("AWS_ACCESS_KEY_ID"), c.getenv("AWS_ACCESS_KEY")),
		SecretAccessKey: cmp.Or(c.getenv("AWS_SECRET_ACCESS_KEY"), c.getenv("AWS_SECRET_KEY")),
		SessionToken:    c.getenv("AWS_SESSION_TOKEN"),
		SignerType:      credentials.SignatureV4,
	}
}

func (c *config) hasEnvironmentKeys() bool {
	keys := c.environmentKeys()
	return keys.AccessKeyID != "" || keys.SecretAccessKey != ""
}

func (c *config) retrieveEnvironmentKeys(*credentials.CredContext) (credentials.Value, error) {
	keys := c.environmentKeys()
	if keys.AccessKeyID == "" || keys.SecretAccessKey == "" {
		return keys, errors.New("AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY must both be set")
	}
	return keys, nil
}

// newMetadataClient returns a client for link-local services: no proxy, and short timeouts.
func newMetadataClient() *http.Client {
	dialer := &net.Dialer{Timeout: time.Second}
	return &http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{DialContext: dialer.DialContext, DisableKeepAlives: true}}
}

func hasContainerRole() bool {
	return os.Getenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI") != "" || os.Getenv("AWS_CONTAINER_CREDENTIALS_FULL_URI") != ""
}

func retrieveContainerRole(cc *credentials.CredContext) (credentials.Value, error) {
	if !hasContainerRole() {
		return credentials.Value{}, errors.New("neither AWS_CONTAINER_CREDENTIALS_RELATIVE_URI nor AWS_CONTAINER_CREDENTIALS_FULL_URI is set")
	}
	return (&credentials.IAM{Client: newMetadataClient()}).RetrieveWithCredContext(cc)
}

func (c *config) retrieveInstanceRole(cc *credentials.CredContext) (credentials.Value, error) {
	if strings.EqualFold(c.getenv("AWS_EC2_METADATA_DISABLED"), "true") {
		return credentials.Value{}, errors.New("AWS_EC2_METADATA_DISABLED is true")
	}
	endpoint := strings.TrimRight(c.getenv("AWS_EC2_METADATA_SERVICE_ENDPOINT"), "/")
	return (&credentials.IAM{Client: newMetadataClient(), Endpoint: endpoint}).RetrieveWithCredContext(cc)
}

// newOptionalInstanceRole returns the source for a machine with nothing
// configured. Requests are anonymous until the machine is known to have a role.
func (c *config) newOptionalInstanceRole() retrieveFunc {
	hasRole := false // credentials.Credentials serializes the calls
	return func(cc *credentials.CredContext) (credentials.Value, error) {
		value, err := c.retrieveInstanceRole(cc)
		if hasRole = hasRole || err == nil; !hasRole {
			return credentials.Value{SignerType: credentials.SignatureAnonymous, Expiration: time.Now().Add(probeInterval)}, nil
		}
		return value, err
	}
}

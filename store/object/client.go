// Package object is the S3 client of the s3.* actions and of a cluster's shared
// storage. It has no connection to the local workspace.
//
//   - client.go configures a [Client]; operations.go has its methods.
//   - location.go parses s3:// URLs.
//   - credentials.go selects one identity; profile.go reads AWS's profile files.
//   - transport.go adapts requests and responses that minio-go does not support.
package object

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

const (
	defaultEndpoint = "https://s3.amazonaws.com"
	defaultRegion   = "us-east-1"
)

// Client is a connection pool to one S3 service, with one identity. It is safe
// for concurrent use.
type Client struct {
	core      minio.Core
	transport *transport
	identity  *identity
}

// NewClient configures a client from AWS's environment variables, which it
// reads with getenv, and from AWS's profile files. It sends no request.
func NewClient(getenv func(name string) string) (*Client, error) {
	config, err := loadConfig(getenv)
	if err != nil {
		return nil, err
	}
	customEndpoint := config.endpoint("S3")
	endpoint, err := url.Parse(cmp.Or(customEndpoint, defaultEndpoint))
	if err != nil || endpoint.Host == "" || endpoint.Scheme != "http" && endpoint.Scheme != "https" {
		return nil, fmt.Errorf("AWS_ENDPOINT_URL must be a URL such as https://s3.example.com, not %q", customEndpoint)
	}
	identity, err := selectIdentity(config)
	if err != nil {
		return nil, err
	}
	// Without a region, minio-go asks the service for each bucket's.
	options := &minio.Options{Creds: credentials.New(identity), Secure: endpoint.Scheme == "https", Region: config.environmentRegion()}
	if customEndpoint != "" {
		options.Region = config.region()
	}
	pool, err := minio.DefaultTransport(options.Secure)
	if err != nil {
		return nil, err
	}
	c := &Client{identity: identity, transport: &transport{pool: pool, credentials: options.Creds, pathPrefix: strings.TrimRight(endpoint.Path, "/")}}
	options.Transport = c.transport
	if c.core.Client, err = minio.New(endpoint.Host, options); err != nil {
		return nil, fmt.Errorf("invalid S3 endpoint %q: %w", endpoint.Host, err)
	}
	return c, nil
}

func (c *Client) Close() error {
	c.transport.pool.CloseIdleConnections()
	return nil
}

// IsPermanent reports whether err is a response that a retry would get again:
// the access is denied, or the bucket does not exist.
func IsPermanent(err error) bool {
	response := errorResponse(err)
	return response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden || response.Code == minio.NoSuchBucket
}

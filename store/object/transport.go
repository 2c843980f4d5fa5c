package object

import (
	"context"
	"net/http"
	"strings"

	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"
	"github.com/minio/minio-go/v7/pkg/signer"
)

// transport adds what minio-go lacks: an endpoint with a path, keys that consist
// of white space, a conditional DELETE, and retries after status 409.
type transport struct {
	pool        *http.Transport
	credentials *credentials.Credentials
	// pathPrefix is the endpoint's path, without a trailing slash.
	pathPrefix string
}

// keyPadding is appended to a blank key, which minio-go rejects, and removed by the transport.
const keyPadding = "~padding"

// paddedKeyMarker is the context key that marks requests whose key ends in keyPadding.
type paddedKeyMarker struct{}

// padKey returns the context and the key to pass to minio-go.
func padKey(ctx context.Context, key string) (context.Context, string) {
	if key == "" || strings.TrimSpace(key) != "" {
		return ctx, key
	}
	return context.WithValue(ctx, paddedKeyMarker{}, true), key + keyPadding
}

// rewritesPath reports whether the transport changes the path of requests with
// ctx. Their bodies must not have chunk signatures, which depend on the path.
func (t *transport) rewritesPath(ctx context.Context) bool {
	return t.pathPrefix != "" || ctx.Value(paddedKeyMarker{}) != nil
}

func (t *transport) RoundTrip(request *http.Request) (response *http.Response, err error) {
	if t.rewritesPath(request.Context()) {
		if request, err = t.rewritePath(request); err != nil {
			return nil, err
		}
	}
	if etag, isSet := request.Context().Value(ifMatchKey{}).(string); isSet && request.Method == http.MethodDelete {
		request = request.Clone(request.Context())
		request.Header.Set("If-Match", `"`+etag+`"`)
	}
	response, err = t.pool.RoundTrip(request)
	// S3 returns 409 for a write that raced with another one, and expects a retry.
	// minio-go retries 503, and takes the error's code and message from the body.
	if err == nil && response.StatusCode == http.StatusConflict {
		response.StatusCode = http.StatusServiceUnavailable
	}
	return response, err
}

// rewritePath returns a copy of request with the real path and a signature for it.
func (t *transport) rewritePath(request *http.Request) (*http.Request, error) {
	request = request.Clone(request.Context())
	if request.Context().Value(paddedKeyMarker{}) != nil {
		request.URL.Path = strings.TrimSuffix(request.URL.Path, keyPadding)
	}
	request.URL.Path = t.pathPrefix + request.URL.Path
	request.URL.RawPath = s3utils.EncodePath(request.URL.Path)
	// The header contains Credential=ACCESS_KEY/DATE/REGION/s3/aws4_request.
	scope, _, isSigned := strings.Cut(request.Header.Get("Authorization"), "/s3/aws4_request")
	if !isSigned {
		return request, nil
	}
	value, err := t.credentials.GetWithContext(&credentials.CredContext{Context: request.Context()})
	if err != nil {
		return nil, err
	}
	region := scope[strings.LastIndexByte(scope, '/')+1:]
	return signer.SignV4(*request, value.AccessKeyID, value.SecretAccessKey, value.SessionToken, region), nil
}

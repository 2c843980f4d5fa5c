package object

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"regexp"
	"strings"
)

var authorizationHeader = regexp.MustCompile(`^AWS4-HMAC-SHA256 Credential=([^/]+)/([^,]+), ?SignedHeaders=([^,]+), ?Signature=(\w+)$`)

// verifySignature checks an S3 request against the secret key "secret-" + accessKey.
// An anonymous request is valid.
func verifySignature(r *http.Request) (accessKey string, isValid bool) {
	match := authorizationHeader.FindStringSubmatch(r.Header.Get("Authorization"))
	if match == nil {
		return "", r.Header.Get("Authorization") == ""
	}
	accessKey, scope, headerNames, signature := match[1], match[2], match[3], match[4]
	path, _, _ := strings.Cut(r.RequestURI, "?")
	lines := []string{r.Method, path, strings.ReplaceAll(r.URL.Query().Encode(), "+", "%20")}
	for name := range strings.SplitSeq(headerNames, ";") {
		value := r.Header.Get(name)
		if name == "host" {
			value = r.Host
		}
		lines = append(lines, name+":"+value)
	}
	canonicalRequest := strings.Join(append(lines, "", headerNames, r.Header.Get("X-Amz-Content-Sha256")), "\n")
	stringToSign := fmt.Sprintf("AWS4-HMAC-SHA256\n%s\n%s\n%x", r.Header.Get("X-Amz-Date"), scope, sha256.Sum256([]byte(canonicalRequest)))
	key := []byte("AWS4secret-" + accessKey)
	for _, part := range append(strings.Split(scope, "/"), stringToSign) {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(part))
		key = mac.Sum(nil)
	}
	return accessKey, fmt.Sprintf("%x", key) == signature
}

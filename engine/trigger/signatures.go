package trigger

import (
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json/v2"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
)

const (
	// timestampTolerance is the maximum difference between a signed timestamp and the current time.
	timestampTolerance = 5 * time.Minute
	// maxSignatures limits the work for one request, because each ed25519 signature hashes the body again.
	maxSignatures = 16
)

type webhookRequest struct {
	header http.Header
	body   []byte
	now    time.Time
}

// delivery is an authenticated request.
type delivery struct {
	// id is the same in each repetition of a delivery. It is empty if the sender set none.
	id        string
	payload   []byte
	eventType string
	isPing    bool
}

// verifyDelivery authenticates request with key. Every comparison with a value derived from key takes constant time.
func verifyDelivery(scheme, key string, request webhookRequest) (delivery, error) {
	switch scheme {
	case engine.SchemeGitHub:
		return verifyGitHub(key, request)
	case engine.SchemeStripe:
		return verifyStripe(key, request)
	case engine.SchemeStandard:
		return verifyStandard(key, request)
	}
	return verifyBearer(key, request)
}

func newAuthenticationError(reason string) error {
	return fmt.Errorf("%w: %s", ErrUnauthenticated, reason)
}

func computeHMAC(key []byte, prefix string, body []byte) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(prefix))
	mac.Write(body)
	return mac.Sum(nil)
}

func matchesHex(signature string, expected []byte) bool {
	actual, err := hex.DecodeString(signature)
	return err == nil && hmac.Equal(actual, expected)
}

func checkTimestamp(text string, now time.Time) error {
	seconds, err := strconv.ParseInt(text, 10, 64)
	if err != nil || seconds < now.Add(-timestampTolerance).Unix() || seconds > now.Add(timestampTolerance).Unix() {
		return newAuthenticationError("its timestamp is not within 5 minutes of the server's time")
	}
	return nil
}

// verifyGitHub checks the HMAC of the body. With a form's content type, the JSON is in the field "payload".
func verifyGitHub(key string, request webhookRequest) (delivery, error) {
	signature, hasPrefix := strings.CutPrefix(request.header.Get("X-Hub-Signature-256"), "sha256=")
	if !hasPrefix || !matchesHex(signature, computeHMAC([]byte(key), "", request.body)) {
		return delivery{}, newAuthenticationError("X-Hub-Signature-256 is missing or does not match")
	}
	received := delivery{id: request.header.Get("X-GitHub-Delivery"), payload: request.body, eventType: request.header.Get("X-GitHub-Event")}
	if received.isPing = received.eventType == "ping"; received.id == "" {
		return received, fmt.Errorf("%w: X-GitHub-Delivery is missing", ErrInvalidDelivery)
	}
	if mediaType, _, _ := mime.ParseMediaType(request.header.Get("Content-Type")); mediaType == "application/x-www-form-urlencoded" {
		form, err := url.ParseQuery(string(request.body))
		if err != nil || !form.Has("payload") {
			return received, fmt.Errorf("%w: its Content-Type is that of a form, but it has no field named payload", ErrInvalidDelivery)
		}
		received.payload = []byte(form.Get("payload"))
	}
	return received, nil
}

// verifyStripe checks the HMAC of "TIMESTAMP.BODY". The header has several v1 signatures while a secret is
// rotated, and other versions are ignored. The ID is that of the event in the body.
func verifyStripe(key string, request webhookRequest) (delivery, error) {
	elements := map[string][]string{}
	for element := range strings.SplitSeq(request.header.Get("Stripe-Signature"), ",") {
		name, text, _ := strings.Cut(strings.TrimSpace(element), "=")
		elements[name] = append(elements[name], text)
	}
	if len(elements["t"]) != 1 {
		return delivery{}, newAuthenticationError("Stripe-Signature is missing or does not have one timestamp")
	}
	expected := computeHMAC([]byte(key), elements["t"][0]+".", request.body)
	if !slices.ContainsFunc(elements["v1"], func(signature string) bool { return matchesHex(signature, expected) }) {
		return delivery{}, newAuthenticationError("no v1 signature in Stripe-Signature matches")
	}
	if err := checkTimestamp(elements["t"][0], request.now); err != nil {
		return delivery{}, err
	}
	var event struct {
		ID string `json:"id"`
	}
	if err := json.Unmarshal(request.body, &event); err != nil || event.ID == "" {
		return delivery{}, fmt.Errorf("%w: the body must be a JSON object with an id", ErrInvalidDelivery)
	}
	return delivery{id: event.ID, payload: request.body}, nil
}

// decodeStandardKey decodes a symmetric key, whose prefix is optional, or an ed25519 public key.
func decodeStandardKey(text string) (key []byte, isPublicKey bool, _ error) {
	text, isPublicKey = strings.CutPrefix(text, "whpk_")
	key, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.TrimPrefix(text, "whsec_"), "="))
	if err != nil || len(key) == 0 || isPublicKey && len(key) != ed25519.PublicKeySize {
		return nil, false, errors.New("must be whsec_ followed by a key in base64, or whpk_ followed by an ed25519 public key in base64")
	}
	return key, isPublicKey, nil
}

// verifyStandard checks a signature of "ID.TIMESTAMP.BODY", as Standard Webhooks 1.0.0 defines it: v1 is an HMAC, and v1a is ed25519.
func verifyStandard(keyText string, request webhookRequest) (delivery, error) {
	key, isPublicKey, err := decodeStandardKey(keyText)
	if err != nil {
		return delivery{}, err
	}
	id, timestamp := request.header.Get("Webhook-Id"), request.header.Get("Webhook-Timestamp")
	if id == "" || timestamp == "" {
		return delivery{}, newAuthenticationError("webhook-id or webhook-timestamp is missing")
	}
	prefix := id + "." + timestamp + "."
	expected := computeHMAC(key, prefix, request.body)
	signatures := strings.Fields(request.header.Get("Webhook-Signature"))
	if !slices.ContainsFunc(signatures[:min(len(signatures), maxSignatures)], func(element string) bool {
		version, encoded, _ := strings.Cut(element, ",")
		signature, err := base64.StdEncoding.DecodeString(encoded)
		if isPublicKey {
			return err == nil && version == "v1a" && ed25519.Verify(key, append([]byte(prefix), request.body...), signature)
		}
		return err == nil && version == "v1" && hmac.Equal(signature, expected)
	}) {
		return delivery{}, newAuthenticationError("no signature in webhook-signature matches")
	}
	return delivery{id: id, payload: request.body}, checkTimestamp(timestamp, request.now)
}

// verifyBearer checks the Authorization header of RFC 6750. It compares digests, so that the time does not reveal the token's length.
func verifyBearer(key string, request webhookRequest) (delivery, error) {
	scheme, token, _ := strings.Cut(request.header.Get("Authorization"), " ")
	actual, expected := sha256.Sum256([]byte(strings.TrimSpace(token))), sha256.Sum256([]byte(key))
	if !strings.EqualFold(scheme, "Bearer") || !hmac.Equal(actual[:], expected[:]) {
		return delivery{}, newAuthenticationError("send the webhook's secret in the header Authorization: Bearer SECRET")
	}
	return delivery{id: strings.Trim(request.header.Get("Idempotency-Key"), `"`), payload: request.body}, nil
}

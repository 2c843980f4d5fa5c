package trigger

import (
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"testing"
	"time"
)

func TestSignatureSchemes(t *testing.T) {
	const (
		// The vectors that GitHub and Standard Webhooks publish.
		githubKey, githubBody = "It's a Secret to Everybody", "Hello, World!"
		githubSignature       = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
		standardKey           = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"
		standardID            = "msg_p5jXN8AQM9LWM0D4loKWxJek"
		standardBody          = `{"test": 2432232314}`
		standardSignature     = "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="
		timestamp             = 1614265330
		// These were computed with "openssl dgst -sha256 -hmac".
		formBody, formSignature     = "payload=%7B%22a%22%3A+1%7D", "sha256=3dac26e7ebbec7844befe8ad87baa2cf7cefeef03b309f7402276017f86b092f"
		stripeBody, stripeSignature = `{"id": "evt_1"}`, "dda3a55922d6b5ee6dc63508ae417655989b5944a6288e0d777461e16d018165"
	)
	privateKey := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	publicKey := "whpk_" + base64.StdEncoding.EncodeToString(privateKey.Public().(ed25519.PublicKey))
	signed := fmt.Appendf(nil, "%s.%d.%s", standardID, timestamp, standardBody)
	asymmetricSignature := "v1a," + base64.StdEncoding.EncodeToString(ed25519.Sign(privateKey, signed))
	publicKeyHMAC := "v1," + base64.StdEncoding.EncodeToString(computeHMAC(privateKey.Public().(ed25519.PublicKey), "", signed))
	github := func(signature, id string, more ...string) []string {
		return append(more, "X-Hub-Signature-256", signature, "X-GitHub-Delivery", id)
	}
	stripe := func(elements string) []string { return []string{"Stripe-Signature", "t=1614265330," + elements} }
	standard := func(id, signature string) []string {
		return []string{"webhook-id", id, "webhook-timestamp", "1614265330", "webhook-signature", signature}
	}
	for _, test := range []struct {
		name, scheme, key, body string
		headers                 []string
		age                     int64
		// expected is the delivery's ID and payload, or an error.
		expected any
	}{
		{"valid", "github", githubKey, githubBody, github(githubSignature, "d"), 0, "d " + githubBody},
		{"form", "github", githubKey, formBody, github(formSignature, "d", "Content-Type", "application/x-www-form-urlencoded"), 0, `d {"a": 1}`},
		{"changed body", "github", githubKey, githubBody + "\n", github(githubSignature, "d"), 0, ErrUnauthenticated},
		{"truncated signature", "github", githubKey, githubBody, github(githubSignature[:21], "d"), 0, ErrUnauthenticated},
		{"no signature", "github", githubKey, githubBody, github("", "d"), 0, ErrUnauthenticated},
		{"no ID", "github", githubKey, githubBody, github(githubSignature, ""), 0, ErrInvalidDelivery},

		{"rotated secret", "stripe", "whsec_test", stripeBody, stripe("v1=00,v1=" + stripeSignature + ",v0=00"), 300, "evt_1 " + stripeBody},
		{"only v0", "stripe", "whsec_test", stripeBody, stripe("v0=" + stripeSignature), 0, ErrUnauthenticated},
		{"expired", "stripe", "whsec_test", stripeBody, stripe("v1=" + stripeSignature), 301, ErrUnauthenticated},
		{"second timestamp", "stripe", "whsec_test", stripeBody, stripe("t=1614265930,v1=" + stripeSignature), 600, ErrUnauthenticated},
		{"other secret", "stripe", "whsec_other", stripeBody, stripe("v1=" + stripeSignature), 0, ErrUnauthenticated},
		{"no header", "stripe", "whsec_test", stripeBody, nil, 0, ErrUnauthenticated},

		{"rotated secret", "standard", standardKey, standardBody, standard(standardID, "v1,AAAA v2,x "+standardSignature), -300, standardID + " " + standardBody},
		{"no prefix", "standard", standardKey[6:], standardBody, standard(standardID, standardSignature), 300, standardID + " " + standardBody},
		{"changed ID", "standard", standardKey, standardBody, standard("other", standardSignature), 0, ErrUnauthenticated},
		{"expired", "standard", standardKey, standardBody, standard(standardID, standardSignature), 301, ErrUnauthenticated},
		{"future", "standard", standardKey, standardBody, standard(standardID, standardSignature), -301, ErrUnauthenticated},
		{"ed25519", "standard", publicKey, standardBody, standard(standardID, asymmetricSignature), 0, standardID + " " + standardBody},
		{"ed25519 and changed body", "standard", publicKey, "{}", standard(standardID, asymmetricSignature), 0, ErrUnauthenticated},
		{"HMAC with the public key", "standard", publicKey, standardBody, standard(standardID, publicKeyHMAC), 0, ErrUnauthenticated},

		{"valid", "bearer", "token", "a", []string{"Authorization", "bearer  token", "Idempotency-Key", `"k"`}, 0, "k a"},
		{"prefix", "bearer", "token", "a", []string{"Authorization", "Bearer toke"}, 0, ErrUnauthenticated},
		{"other scheme", "bearer", "token", "a", []string{"Authorization", "Basic token"}, 0, ErrUnauthenticated},
	} {
		header := http.Header{}
		for i := 0; i < len(test.headers); i += 2 {
			header.Set(test.headers[i], test.headers[i+1])
		}
		received, err := verifyDelivery(test.scheme, test.key, webhookRequest{header, []byte(test.body), time.Unix(timestamp+test.age, 0)})
		expectedErr, _ := test.expected.(error)
		if !errors.Is(err, expectedErr) || err == nil && received.id+" "+string(received.payload) != test.expected {
			t.Errorf("%s, %s: got %q, %q and the error %v, expected %v", test.scheme, test.name, received.id, received.payload, err, test.expected)
		}
	}
}

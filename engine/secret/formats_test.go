package secret

import (
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/value"
)

func TestTokenFormatsAreMaskedUnderAnyName(t *testing.T) {
	server := httptest.NewServer(nil)
	defer server.Close()
	for isMasked, texts := range map[bool][]string{
		true: {
			"sk_live_abcdef123", "sk-abcdefABCDE1", "sk-proj-abcdefABCDE1_12", "ghp_abcdefabcdef", "github_pat_11ABCDEFG_abc",
			"xoxb-123456-abc", "glpat-abcd-efgh", "-----BEGIN RSA PRIVATE KEY-----\nabcdefgh",
			server.URL + "/services/T0001/B0002/abcdefgh", server.URL + "/api/webhooks/123/" + strings.Repeat("a", 20),
		},
		false: {
			"id", "sk-SK", "sk-authentication", "sk-learn-model-2", "npm_config_cache", "hf_models/abc", "ghp_", "-----BEGIN CERTIFICATE-----",
			server.URL + "/services/billing/v1/invoices",
		},
	} {
		for _, text := range texts {
			entries := value.Dict{{Key: "SORT_KEY", Value: value.String(text)}}
			for source, mask := range map[string]*Mask{
				"variable":          NewMask(&engine.Flow{}, NewFixedEnvironment(map[string]string{"SORT_KEY": text})),
				"parameter":         NewMask(&engine.Flow{Inputs: engine.Inputs{Params: entries}}, Environment{}),
				"recorded variable": NewMask(&engine.Flow{Inputs: engine.Inputs{Env: entries}}, Environment{}),
			} {
				if actual := mask.Text(text); (actual == Masked) != isMasked {
					t.Errorf("the %s %q is shown as %q", source, text, actual)
				}
			}
			if NewMask(&engine.Flow{Inputs: engine.Inputs{Env: entries, NonSecretEnv: []string{"SORT_KEY"}}}, Environment{}).Contains(text) {
				t.Errorf("%q is masked despite secret=False", text)
			}
		}
	}
	if !isCredential("SLACK_HOOK", server.URL+"/abc") || isCredential("PRE_HOOK", "./prepare.sh") {
		t.Error("a name that ends in HOOK must be a credential's only if its value is a URL")
	}
}

func TestMaskCredentialFields(t *testing.T) {
	for text, expected := range map[string]string{
		`{"access_token": "a\"b", "token_type": "bearer", "user": {"apiKey":"c"}}`: `{"access_token": "***", "token_type": "bearer", "user": {"apiKey":"***"}}`,
		`{"refresh_token": "truncat`:                      `{"refresh_token": "***`,
		`{"token": "", "secret": null, "sort_key": "id"}`: `{"token": "", "secret": null, "sort_key": "id"}`,
	} {
		if actual := MaskCredentialFields(text); actual != expected {
			t.Errorf("got %s, expected %s", actual, expected)
		}
	}
}

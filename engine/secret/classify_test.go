package secret

import (
	"strings"
	"testing"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/value"
)

func TestIsCredentialName(t *testing.T) {
	for expected, names := range map[bool]string{
		true: `GITHUB_TOKEN PGPASSWORD AWS_SECRET_ACCESS_KEY api_key apiKey DB_PASS dbPass db-pass MYSQL_PWD SLACK_WEBHOOK_URL
			SECRET_KEY SECRET_KEY_BASE GITHUB_TOKEN_2 page_token clientSecret GITHUB_PAT DB_PW`,
		false: `MAX_TOKEN_COUNT TOKEN_LIMIT USE_TOKEN_AUTH SORT_KEY TOKEN_FILE TOKEN_URL MAX_TOKENS PWD OLDPWD BYPASS key SECRET_NAME _ COMPAT PAT`,
	} {
		for name := range strings.FieldsSeq(names) {
			if IsCredentialName(name) != expected {
				t.Errorf("IsCredentialName(%q) is not %v", name, expected)
			}
		}
	}
}

func TestJSONFieldsUseTheSameNames(t *testing.T) {
	mask := newMaskWith(`{"sort_key": "created_at", "mysql_pwd": "first-1", "key": "second-2", "auth": "third-3", "use_token_auth": "always"}`)
	if actual := mask.Text("created_at first-1 second-2 third-3 always"); actual != "created_at *** *** *** always" {
		t.Errorf("got %q", actual)
	}
}

func TestNewMaskMasksCredentialsButNotFlags(t *testing.T) {
	t.Setenv("T_SECRET_ACCESS_KEY", "/JalrXUtnFEMI/K7MDENG")
	t.Setenv("T_PASSWORD", "hunter2")
	t.Setenv("FIRST_PASS", "true")
	t.Setenv("SECOND_PASS", "2")
	mask := NewMask(&engine.Flow{Secrets: []string{"FIRST_PASS", "SECOND_PASS"}}, Environment{})
	if actual := mask.Text(`/JalrXUtnFEMI/K7MDENG -phunter2 {"ok": true, "n": 2}`); actual != `*** -p*** {"ok": true, "n": 2}` {
		t.Errorf("got %q", actual)
	}
}

func TestOnlyADistinctiveSecretIsDisclosedBySubstring(t *testing.T) {
	mask := newMaskWith("postgres", "123456", "hunter2", "a-long-lowercase-passphrase")
	for text, expected := range map[string]bool{
		"/var/lib/postgresql": false, "/var/lib/postgres/data": false, "1700123456": false,
		"postgres": true, "123456": true, "pg://app:postgres@db": true, "-phunter2": true, "x a-long-lowercase-passphrase": true,
	} {
		if mask.DisclosesValue(value.Dict{{Key: "k", Value: value.String(text)}}) != expected {
			t.Errorf("DisclosesValue(%q) is not %v", text, expected)
		}
	}
}

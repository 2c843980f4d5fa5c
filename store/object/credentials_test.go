package object

import (
	"crypto/sha1"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

const (
	baseProfile = "[profile base]\naws_access_key_id = BASE\naws_secret_access_key = secret-BASE\n"
	ssoProfile  = "[default]\nsso_session = corp\nsso_account_id = 1\nsso_role_name = dev\n[sso-session corp]\nsso_region = eu-test-1\n"
)

// Every case has an instance role available, which must be used only if nothing else is configured.
func TestIdentitySelection(t *testing.T) {
	type variables = map[string]string
	for name, test := range map[string]struct {
		config, credentials string
		// In variables, $URL is the mock server's.
		variables                        variables
		expectedAccessKey, expectedError string
	}{
		"instance role with a custom endpoint": {config: "[default]\nregion = eu-test-1\n", expectedAccessKey: "INSTANCE"},
		"container role":                       {variables: variables{"AWS_CONTAINER_CREDENTIALS_FULL_URI": "$URL/container"}, expectedAccessKey: "CONTAINER"},
		"web identity":                         {variables: variables{"AWS_WEB_IDENTITY_TOKEN_FILE": "$HOME/token", "AWS_ROLE_ARN": "pod"}, expectedAccessKey: "pod-by-JWT"},
		"variables before the profile": {
			config: ssoProfile, variables: variables{"AWS_ACCESS_KEY_ID": "ENV", "AWS_SECRET_ACCESS_KEY": "secret-ENV"}, expectedAccessKey: "ENV",
		},
		"credentials file with BOM and CRLF": {
			credentials: "\uFEFF[default]\r\nAWS_ACCESS_KEY_ID=FILE\r\naws_secret_access_key = secret-FILE\r\n", expectedAccessKey: "FILE",
		},
		"role_arn": {config: "[default]\nrole_arn = admin\nsource_profile = base\n" + baseProfile, expectedAccessKey: "admin-by-BASE"},
		"role_arn with its own keys": {
			config: baseProfile + "role_arn = admin\nsource_profile = base\n", variables: variables{"AWS_PROFILE": "base"}, expectedAccessKey: "admin-by-BASE",
		},
		"chained roles": {
			config:            "[default]\nrole_arn = b\nsource_profile = a\n[profile a]\nrole_arn = a\nsource_profile = base\n" + baseProfile,
			expectedAccessKey: "b-by-a-by-BASE",
		},
		"role_arn from the instance role": {config: "[default]\nrole_arn = admin\ncredential_source = Ec2InstanceMetadata\n", expectedAccessKey: "admin-by-INSTANCE"},
		"role_arn from a token file":      {config: "[default]\nrole_arn = ci\nweb_identity_token_file = $HOME/token\n", expectedAccessKey: "ci-by-JWT"},
		"credential_process":              {config: "[default]\ncredential_process = cat $HOME/process.json\n", expectedAccessKey: "PROCESS"},

		"expired SSO login":         {config: ssoProfile, expectedError: "aws sso login"},
		"denied role":               {config: "[default]\nrole_arn = denied\nsource_profile = base\n" + baseProfile, expectedError: "cannot assume the role denied"},
		"role_arn without a source": {config: "[default]\nrole_arn = admin\n", expectedError: "no source_profile"},
		"source_profile cycle":      {config: "[default]\nrole_arn = a\nsource_profile = default\n", expectedError: "form a cycle"},
		"mfa_serial":                {config: "[default]\nrole_arn = a\nsource_profile = base\nmfa_serial = x\n" + baseProfile, expectedError: "cannot prompt"},
		"failing process":           {config: "[default]\ncredential_process = cat $HOME/absent\n", expectedError: "exit status"},
		"unknown profile":           {config: baseProfile, variables: variables{"AWS_PROFILE": "bsae"}, expectedError: `"bsae" is in neither`},
		"partial variables":         {variables: variables{"AWS_ACCESS_KEY_ID": "ENV"}, expectedError: "must both be set"},
		"partial profile":           {credentials: "[default]\naws_access_key_id = FILE\n", expectedError: "secret key is empty"},
		"malformed file":            {credentials: "[default]\nsecret-FILE\n", expectedError: "credentials has a line"},
		"metadata service disabled": {variables: variables{"AWS_EC2_METADATA_DISABLED": "true"}, expectedError: "no credentials were found"},
	} {
		t.Run(name, func(t *testing.T) {
			server := newMockServer(t, "")
			server.hasInstanceRole = true
			expand := strings.NewReplacer("$URL", server.URL, "$HOME", os.Getenv("HOME")).Replace
			writeHomeFile(t, ".aws/config", expand(test.config))
			writeHomeFile(t, ".aws/credentials", test.credentials)
			writeHomeFile(t, fmt.Sprintf(".aws/sso/cache/%x.json", sha1.Sum([]byte("corp"))), `{"accessToken": "t", "expiresAt": "2001-01-01T00:00:00Z"}`)
			writeHomeFile(t, "token", "JWT")
			writeHomeFile(t, "process.json", `{"Version": 1, "AccessKeyId": "PROCESS", "SecretAccessKey": "secret-PROCESS"}`)
			for variable, value := range test.variables {
				t.Setenv(variable, expand(value))
			}
			client, err := NewClient(os.Getenv)
			if err == nil {
				err = putText(t, client, "key", "text", false)
			}
			if test.expectedError == "" {
				if requireNoError(t, err); !slices.Equal(server.accessKeys, []string{test.expectedAccessKey}) {
					t.Errorf("signed with %q, expected %q", server.accessKeys, test.expectedAccessKey)
				}
				return
			}
			if message := fmt.Sprint(err); !strings.Contains(message, test.expectedError) || strings.Contains(message, "secret-") {
				t.Errorf("got the error %q, expected %q and no secret key", message, test.expectedError)
			}
			if server.metadataRequests > 0 || len(server.accessKeys) > 0 {
				t.Errorf("%d metadata requests, and S3 requests signed with %q; expected none", server.metadataRequests, server.accessKeys)
			}
		})
	}
}

func TestAnonymousOnlyWithoutInstanceRole(t *testing.T) {
	server := newMockServer(t, "")
	server.objects["public"] = mockObject{content: []byte("text")}
	client, err := NewClient(os.Getenv)
	requireNoError(t, err)
	assertText(t, client, "public", "text")

	setInstanceRole := func(hasRole bool) {
		server.mu.Lock()
		defer server.mu.Unlock()
		server.hasInstanceRole = hasRole
		client.transport.credentials.Expire()
	}
	setInstanceRole(true)
	assertText(t, client, "public", "text")
	setInstanceRole(false)
	if _, _, err := client.Get(t.Context(), Location{"bucket", "public"}); !strings.Contains(fmt.Sprint(err), "cannot get credentials from the instance's role") {
		t.Errorf("got %v after the metadata service failed, expected a credentials error", err)
	}
	if expected := []string{"", "INSTANCE"}; !slices.Equal(server.accessKeys, expected) {
		t.Errorf("signed with %q, expected %q", server.accessKeys, expected)
	}
}

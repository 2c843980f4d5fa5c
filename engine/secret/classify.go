package secret

import (
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// credentialSuffixes are the endings of credentials' names. One that starts with
// an underscore must follow another word; the rest ignore word boundaries.
var credentialSuffixes = []string{
	"password", "passwd", "passphrase", "_pass", "_pwd", "_pw", "_pat", "token", "secret", "credential", "credentials",
	"authorization", "basicauth", "secretauth", "webhookurl", "secretkeybase",
	"accesskey", "accountkey", "apikey", "appkey", "authkey", "clientkey", "deploykey", "encryptionkey", "licensekey",
	"masterkey", "privatekey", "rolekey", "secretkey", "signingkey", "sshkey", "subscriptionkey",
}

// IsCredentialName reports whether the name of a variable, parameter or field
// ends like a credential's. Letter case and a trailing number are ignored.
func IsCredentialName(name string) bool {
	separated := strings.TrimRight(toSnakeCase(name), "_0123456789")
	joined := strings.ReplaceAll(separated, "_", "")
	return joined != "" && slices.ContainsFunc(credentialSuffixes, func(suffix string) bool {
		if suffix[len(suffix)-1] != joined[len(joined)-1] {
			return false // NewMask tests every environment variable
		}
		return strings.HasSuffix(separated, suffix) || strings.HasSuffix(joined, suffix)
	})
}

// toSnakeCase converts DB_PASS, db-pass, db.pass and dbPass to db_pass.
func toSnakeCase(name string) string {
	var converted strings.Builder
	converted.Grow(len(name))
	var previous rune
	for _, r := range name {
		isAlphanumeric := unicode.IsLetter(r) || unicode.IsDigit(r)
		if !isAlphanumeric || unicode.IsUpper(r) && unicode.IsLower(previous) {
			converted.WriteByte('_')
		}
		if previous = r; isAlphanumeric {
			converted.WriteRune(unicode.ToLower(r))
		}
	}
	return converted.String()
}

// NewMask returns a mask for a flow's secrets, and for the variables and
// parameters that have a credential's name or format and are not declared with secret=False.
func NewMask(flow *engine.Flow, environment Environment) *Mask {
	mask := &Mask{}
	for _, name := range flow.Secrets {
		if text, err := environment.ReadSecret(name); err == nil {
			mask.Add(text)
		}
	}
	nonSecretValues := listNonSecretValues(flow.Inputs)
	addIfCredential := func(name string, val value.Value) {
		if text, isText := val.(value.String); isText && isCredential(name, string(text)) && !slices.Contains(nonSecretValues, text) {
			mask.AddValue(text, MinSecretLength)
		}
	}
	for _, variable := range environment.List() {
		if name, val, _ := strings.Cut(variable, "="); !slices.Contains(flow.Inputs.NonSecretEnv, name) {
			addIfCredential(name, value.String(val))
		}
	}
	for _, entry := range slices.Concat(flow.Inputs.Params, flow.Env) {
		addIfCredential(entry.Key, entry.Value)
	}
	for _, entry := range flow.Inputs.Env { // a resumed run keeps these values, even if the variables are now unset
		if text, isText := entry.Value.(value.String); isText && hasTokenFormat(string(text)) {
			addIfCredential(entry.Key, text)
		}
	}
	for _, entry := range flow.Inputs.ParamSecrecy {
		if entry.Value == value.Bool(true) {
			value.Walk(flow.Inputs.Params.Get(entry.Key), func(part value.Value) {
				text, _ := value.Text(part) // empty for None
				mask.Add(text)
			})
		}
	}
	return mask
}

// listNonSecretValues returns the strings that a flow read with secret=False.
// They stay unmasked under another name too, as in flow(env=).
func listNonSecretValues(inputs engine.Inputs) (values []value.String) {
	add := func(val value.Value) {
		if text, isText := val.(value.String); isText {
			values = append(values, text)
		}
	}
	for _, name := range inputs.NonSecretEnv {
		add(inputs.Env.Get(name))
	}
	for _, entry := range inputs.ParamSecrecy {
		if entry.Value == value.Bool(false) {
			add(inputs.Params.Get(entry.Key))
		}
	}
	return values
}

// MaskParams returns a flow's parameters with their secrets masked, for display.
func MaskParams(flow *engine.Flow) value.Dict {
	if len(flow.Inputs.Params) == 0 {
		return nil
	}
	environment, _ := ReadEnvironment(filepath.Dir(flow.File)) // executor.NewRunner reports an invalid .env file
	params := NewMask(flow, environment).maskEntries(flow.Inputs.Params)
	for i, param := range flow.Inputs.Params {
		if isSecretParam(flow.Inputs, param) {
			params[i].Value = value.String(Masked)
		}
	}
	return params
}

// IsSecretParam reports whether a string in the parameter name would be masked.
func IsSecretParam(inputs engine.Inputs, name string) bool {
	return isSecretParam(inputs, value.Entry{Key: name, Value: value.String(Masked)})
}

func isSecretParam(inputs engine.Inputs, param value.Entry) bool {
	text, isText := param.Value.(value.String)
	if value.IsNone(param.Value) || isText && text == "" {
		return false
	}
	if override, isDeclared := inputs.ParamSecrecy.Lookup(param.Key); isDeclared {
		return override == value.Bool(true)
	}
	return isText && isCredential(param.Key, string(text))
}

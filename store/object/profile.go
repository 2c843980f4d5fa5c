package object

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/minio/minio-go/v7/pkg/credentials"
	"gopkg.in/ini.v1"
)

// config is AWS's environment variables over the selected profile.
type config struct {
	getenv  func(name string) string
	profile profile
}

// profile is one section of AWS's config and credentials files. The latter takes precedence.
type profile struct {
	name   string
	exists bool
	// values contains the settings, and files the path of the file that defines each one.
	values, files map[string]string
}

func loadConfig(getenv func(name string) string) (*config, error) {
	c := &config{getenv: getenv}
	var err error
	c.profile, err = c.loadProfile(cmp.Or(getenv("AWS_PROFILE"), "default"))
	if errors.Is(err, fs.ErrPermission) && c.hasEnvironmentKeys() {
		err = nil // a service often inherits the $HOME of another user
	}
	return c, err
}

func (c *config) loadProfile(name string) (profile, error) {
	p := profile{name: name, values: map[string]string{}, files: map[string]string{}}
	for _, file := range [...]struct{ variable, name string }{{"AWS_CONFIG_FILE", "config"}, {"AWS_SHARED_CREDENTIALS_FILE", "credentials"}} {
		path := c.getenv(file.variable)
		if home, err := os.UserHomeDir(); path == "" && err == nil {
			path = filepath.Join(home, ".aws", file.name)
		}
		if err := p.mergeFile(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return p, err
		}
	}
	return p, nil
}

func (p *profile) mergeFile(path string) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	file, err := ini.LoadSources(ini.LoadOptions{AllowNestedValues: true, SpaceBeforeInlineComment: true}, content)
	if err != nil { // err quotes the line, which may contain a secret key
		return fmt.Errorf("%s has a line that is neither [section] nor name = value", path)
	}
	for _, sectionName := range [...]string{p.name, "profile " + p.name} {
		if section, err := file.GetSection(sectionName); err == nil {
			p.exists = true
			for _, key := range section.Keys() {
				name := strings.ToLower(key.Name())
				p.values[name], p.files[name] = key.Value(), path
			}
		}
	}
	return nil
}

// hasCredentials reports whether the profile names an identity, supported or not.
func (p profile) hasCredentials() bool {
	return slices.ContainsFunc([]string{
		"aws_access_key_id", "aws_secret_access_key", "role_arn", "credential_process", "web_identity_token_file",
		"sso_session", "sso_start_url", "sso_role_name", "login_session",
	}, func(name string) bool { return p.values[name] != "" })
}

func (c *config) environmentRegion() string {
	return cmp.Or(c.getenv("AWS_REGION"), c.getenv("AWS_DEFAULT_REGION"))
}

func (c *config) region() string { return cmp.Or(c.environmentRegion(), c.profile.values["region"]) }

// endpoint returns the URL that is configured for service, "S3" or "STS", or "".
func (c *config) endpoint(service string) string {
	return cmp.Or(c.getenv("AWS_ENDPOINT_URL_"+service), c.getenv("AWS_ENDPOINT_URL"), c.profile.values["endpoint_url"])
}

func (c *config) stsEndpoint() string {
	region, domain := cmp.Or(c.region(), defaultRegion), ".amazonaws.com"
	if strings.HasPrefix(region, "cn-") {
		domain += ".cn"
	}
	return cmp.Or(c.endpoint("STS"), "https://sts."+region+domain)
}

// retrieveProfile returns the credentials of a profile. dependents are the
// profiles whose source_profile settings led to it.
func (c *config) retrieveProfile(cc *credentials.CredContext, name string, dependents []string) (credentials.Value, error) {
	p, err := c.loadProfile(name)
	if err != nil {
		return credentials.Value{}, err
	}
	keys := credentials.Value{
		AccessKeyID: p.values["aws_access_key_id"], SecretAccessKey: p.values["aws_secret_access_key"],
		SessionToken: p.values["aws_session_token"], SignerType: credentials.SignatureV4,
	}
	hasKeys := keys.AccessKeyID != "" || keys.SecretAccessKey != ""
	externalFile := cmp.Or(p.files["sso_role_name"], p.files["credential_process"])
	switch {
	case !p.exists:
		return keys, fmt.Errorf("the profile %q is in neither the AWS config file nor the credentials file", name)
	case p.values["role_arn"] != "" && (!hasKeys || len(dependents) == 0): // a source profile's keys come before its role
		return c.assumeRole(cc, p, dependents)
	case hasKeys:
		return keys, nil
	case externalFile != "":
		return (&credentials.FileAWSCredentials{Filename: externalFile, Profile: name}).RetrieveWithCredContext(cc)
	}
	return keys, fmt.Errorf("the profile %q has none of aws_access_key_id, role_arn, sso_role_name and credential_process", name)
}

func (c *config) assumeRole(cc *credentials.CredContext, p profile, dependents []string) (credentials.Value, error) {
	role := p.values["role_arn"]
	if tokenFile := p.values["web_identity_token_file"]; tokenFile != "" {
		readToken := func() (*credentials.WebIdentityToken, error) {
			token, err := os.ReadFile(tokenFile)
			return &credentials.WebIdentityToken{Token: string(token)}, err
		}
		return (&credentials.STSWebIdentity{STSEndpoint: c.stsEndpoint(), RoleARN: role, GetWebIDTokenExpiry: readToken}).RetrieveWithCredContext(cc)
	}
	seconds, err := strconv.Atoi(cmp.Or(p.values["duration_seconds"], "0"))
	if err != nil {
		return credentials.Value{}, fmt.Errorf("duration_seconds of the profile %q is not an integer", p.name)
	}
	source, err := c.retrieveRoleSource(cc, p, dependents)
	if err != nil {
		return source, err
	}
	value, err := (&credentials.STSAssumeRole{STSEndpoint: c.stsEndpoint(), Options: credentials.STSAssumeRoleOptions{
		AccessKey: source.AccessKeyID, SecretKey: source.SecretAccessKey, SessionToken: source.SessionToken,
		Location: cmp.Or(c.region(), defaultRegion), RoleARN: role, DurationSeconds: seconds,
		RoleSessionName: cmp.Or(p.values["role_session_name"], "ruflo"), ExternalID: p.values["external_id"],
	}}).RetrieveWithCredContext(cc)
	if err != nil {
		return value, fmt.Errorf("cannot assume the role %s: %w", role, err)
	}
	return value, nil
}

// retrieveRoleSource returns the credentials with which p's role is assumed.
func (c *config) retrieveRoleSource(cc *credentials.CredContext, p profile, dependents []string) (value credentials.Value, err error) {
	sources := map[string]retrieveFunc{
		"Environment": c.retrieveEnvironmentKeys, "EcsContainer": retrieveContainerRole, "Ec2InstanceMetadata": c.retrieveInstanceRole,
	}
	switch retrieve := sources[p.values["credential_source"]]; {
	case p.values["mfa_serial"] != "":
		return value, fmt.Errorf("the profile %q has mfa_serial, and ruflo cannot prompt for a code; use `aws configure export-credentials`", p.name)
	case slices.Contains(dependents, p.name):
		return value, fmt.Errorf("the source_profile settings form a cycle: %s", strings.Join(append(dependents, p.name), ", "))
	case p.values["source_profile"] != "":
		return c.retrieveProfile(cc, p.values["source_profile"], append(dependents, p.name))
	case retrieve != nil:
		return retrieve(cc)
	}
	return value, fmt.Errorf("the profile %q has role_arn, but no source_profile and no valid credential_source", p.name)
}

package secret

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/host"
)

// Environment is the process environment layered over a flow's .env files.
type Environment struct {
	dir string
	// dotenv contains the variables of the .env files, and sources the path of the file that set each.
	dotenv, sources map[string]string
	// fixed is true if Lookup ignores the process environment.
	fixed bool
	// uploaded contains the variables of dotenv that override the process environment.
	uploaded map[string]string
}

// ListDotenvPaths returns the possible .env path in each directory from the project root down to flowDir.
func ListDotenvPaths(flowDir string) (paths []string) {
	root := host.FindProjectRoot(flowDir)
	for dir := range host.Ancestors(flowDir) {
		if paths = append(paths, filepath.Join(dir, ".env")); dir == root {
			break
		}
	}
	slices.Reverse(paths)
	return paths
}

// ReadEnvironment reads the .env files of a flow in flowDir. The file nearest to flowDir takes precedence.
func ReadEnvironment(flowDir string) (_ Environment, unsetErr error) {
	environment := Environment{dir: flowDir, dotenv: map[string]string{}, sources: map[string]string{}}
	for _, path := range ListDotenvPaths(flowDir) {
		if err := environment.readDotenv(path); errors.Is(err, errUnsetVariable) {
			unsetErr = cmp.Or(unsetErr, err)
		} else if err != nil {
			return environment, err
		}
	}
	return environment, unsetErr
}

func (e Environment) readDotenv(path string) error {
	// A directory named .env is commonly a Python virtual environment.
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && (info.IsDir() || !host.IsTrustedFile(filepath.Dir(path), info)) {
		return nil
	}
	text, err := readText(path)
	if err != nil {
		return err
	}
	return e.parseDotenv(path, text)
}

// ResolvePath resolves a path from the value of the variable name against the
// directory of the .env file that set it, or else against the flow's directory.
func (e Environment) ResolvePath(name, path string) string {
	if _, overridden := os.LookupEnv(name); overridden || e.sources[name] == "" {
		return host.Resolve(e.dir, path)
	}
	return host.Resolve(filepath.Dir(e.sources[name]), path)
}

func (e Environment) Lookup(name string) (string, bool) {
	if value, found := e.uploaded[name]; found {
		return value, true
	}
	if value, found := os.LookupEnv(name); found && !e.fixed {
		return value, true
	}
	value, found := e.dotenv[name]
	return value, found
}

// ReadSecret returns the variable name, or else the content of the file named by name_FILE.
func (e Environment) ReadSecret(name string) (string, error) {
	value, found := e.Lookup(name)
	path, _ := e.Lookup(name + "_FILE")
	if value != "" || found && path == "" {
		return value, nil
	}
	if path == "" {
		return "", fmt.Errorf("the secret %s is not set; export it, add it to %s, or set %s_FILE to the path of a file that contains it",
			name, filepath.Join(e.dir, ".env"), name)
	}
	text, err := readText(e.ResolvePath(name+"_FILE", path))
	if err != nil {
		return "", fmt.Errorf("the secret %s cannot be read from %s_FILE: %w", name, name, err)
	}
	return strings.TrimRight(text, "\r\n"), nil
}

// List returns every variable as NAME=value.
func (e Environment) List() []string {
	list := os.Environ()
	for i, variable := range list {
		name, _, _ := strings.Cut(variable, "=")
		if text, found := e.uploaded[name]; found {
			list[i] = name + "=" + text
		}
	}
	inheritedCount := len(list)
	for name, value := range e.dotenv {
		if _, overridden := os.LookupEnv(name); !overridden {
			list = append(list, name+"="+value)
		}
	}
	slices.Sort(list[inheritedCount:])
	return list
}

// NonSecretDotenv returns the .env variables that the process environment does not override and that have no credential name.
func (e Environment) NonSecretDotenv() map[string]string {
	if e.uploaded != nil {
		return e.uploaded
	}
	variables := map[string]string{}
	for name, value := range e.dotenv {
		if _, overridden := os.LookupEnv(name); (e.fixed || !overridden) && !IsCredentialName(name) {
			variables[name] = value
		}
	}
	return variables
}

// NewFixedEnvironment returns an Environment with only variables.
func NewFixedEnvironment(variables map[string]string) Environment {
	return Environment{dotenv: variables, fixed: true}
}

// SelectUploadable returns the current value of each variable that the .env files set. withheld lists the
// excluded names: secrets, their _FILE variables, and variables whose value contains a secret.
func (e Environment) SelectUploadable(flow *engine.Flow, secretNames []string) (variables map[string]string, withheld []string) {
	mask, variables := NewMask(flow, e), map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(e.dotenv)) {
		value, _ := e.Lookup(name)
		secretName := strings.TrimSuffix(name, "_FILE")
		isSecret := slices.Contains(secretNames, name) || slices.Contains(secretNames, secretName) ||
			IsCredentialName(secretName) && !slices.Contains(flow.Inputs.NonSecretEnv, name)
		if !isSecret && mask.Text(value) == value {
			variables[name] = value
		} else if value != "" {
			withheld = append(withheld, name)
		}
	}
	return variables, withheld
}

// SetUploaded adds the .env variables of the machine that started a cluster run.
func (e *Environment) SetUploaded(variables map[string]string) {
	e.uploaded = variables
	maps.Copy(e.dotenv, variables)
}

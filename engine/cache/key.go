package cache

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/artifact"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// typicalKeyBytes is the size of the parts that a step with one input adds to its fingerprint.
const typicalKeyBytes = 96

// keyBuilder builds a cache key. It hashes the content of other steps' artifacts, never their paths, which differ between runs.
type keyBuilder struct {
	Record
	key  strings.Builder
	seen map[value.Value]bool
	// skipSecrets is true if secrets and the results of sensitive steps are omitted.
	skipSecrets bool
	err         error
}

func (k *keyBuilder) add(label string, content []byte) {
	k.key.WriteString(string(engine.FingerprintPart(label, content)))
}

func (k *keyBuilder) setError(err error) { k.err = cmp.Or(k.err, err) }

func computeHMAC(key, content []byte) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write(content)
	return mac.Sum(nil)
}

// addKeyed adds an HMAC of content, so that a stored key does not permit a brute-force attack.
func (k *keyBuilder) addKeyed(label string, content []byte) {
	key, err := k.Tracker.hashKey()
	k.setError(err)
	k.add(label, computeHMAC(key, content))
}

func (k *keyBuilder) addSecret(label string, content []byte) {
	if !k.skipSecrets {
		k.addKeyed(label, content)
	}
}

// deriveKey sets record.Digest and record.UndoEpoch, and r.key if the task is cacheable.
func (r *Record) deriveKey(ctx context.Context, variables []string, record *engine.Dependencies) error {
	// The key of an uncached step omits secrets, so that rotating one keeps its dependants cached.
	k := keyBuilder{Record: *r, skipSecrets: !r.IsCacheable()}
	k.key.Grow(len(r.Step.Fingerprint) + typicalKeyBytes)
	k.addAction(ctx)
	beforeUpstream := k.key.Len()
	k.addVariables(variables)
	k.addInputs()
	if r.Step.Undo != nil && r.Task.Stage == 0 {
		_, epoch, err := r.Tracker.Store.Get(r.Step.Undo.Name, "")
		k.setError(err)
		record.UndoEpoch = engine.Digest([]byte(epoch))
	}
	stepKey := engine.Fingerprint(k.key.String())
	if k.err != nil {
		return k.err
	}
	if record.Digest = engine.Digest([]byte(stepKey)); !r.IsCacheable() {
		return nil
	}
	dotenv, err := r.Tracker.dotenvKey()
	r.key = stepKey[:beforeUpstream] + r.Task.Upstream.Key + stepKey[beforeUpstream:] + dotenv
	if cleanup := r.Task.Upstream.Cleanup; cleanup != "" && len(r.Outputs) == 0 {
		r.key += engine.FingerprintPart("a dependency that has a cleanup", []byte(cleanup))
	}
	return err
}

func (k *keyBuilder) addAction(ctx context.Context) {
	k.key.WriteString(string(k.Step.Fingerprint))
	paths := append([]string{k.Flow.Workdir}, k.Outputs...)
	for i, path := range paths {
		paths[i] = k.Tracker.Remote.ToPortablePath(path)
	}
	k.add("its folders", []byte(strings.Join(paths, "\x00")))
	k.addReferences(ctx, k.Step.Work.Action.Args)
	k.addReferences(ctx, k.Step.Work.When)
	if returned := k.Action; k.Task.Stage > 0 {
		k.addKeyed("the returned "+returned.Name+"()", k.encodeWithoutPaths(ctx, returned.Args))
		k.addReferences(ctx, returned.Args)
	}
	for _, variable := range k.FlowEnv {
		k.addSecret("variable "+variable.Key, value.AppendStored(nil, variable.Value))
	}
}

func (k *keyBuilder) addVariables(names []string) {
	for _, name := range names {
		if value, isSet := k.Tracker.Environment.Lookup(name); isSet && k.Tracker.Mask.Contains(value) {
			k.addSecret("variable "+name, []byte(value))
		} else if isSet {
			k.addKeyed("variable "+name, []byte(value))
		}
	}
}

func (r *Record) formatPath(path string) string {
	if strings.HasPrefix(path, r.Tracker.Artifacts.Root) {
		return "from another step"
	}
	path = r.Tracker.Remote.ToPortablePath(path)
	workdir := r.Tracker.Remote.ToPortablePath(r.Flow.Workdir)
	return r.Tracker.Mask.Text(strings.TrimPrefix(path, workdir+string(filepath.Separator)))
}

func (k *keyBuilder) addInputs() {
	for _, input := range k.inputStates {
		content := slices.Clip(input.content)
		for _, name := range slices.Concat(input.tree.Executables, input.tree.EmptyDirectories) {
			content = strconv.AppendQuote(content, strings.TrimPrefix(name, input.path))
		}
		k.add("input "+k.formatPath(input.path), content)
	}
}

func (k *keyBuilder) addReferences(ctx context.Context, args value.Value) {
	value.Walk(args, func(v value.Value) {
		switch v.(type) {
		case value.Ref, value.Secret, value.RunError:
			if k.seen == nil {
				k.seen = map[value.Value]bool{}
			}
			if !k.seen[v] {
				k.seen[v] = true
				k.addReference(ctx, v)
			}
		}
	})
}

func (k *keyBuilder) addReference(ctx context.Context, v value.Value) {
	ref, isRef := v.(value.Ref)
	if _, isSecret := v.(value.Secret); isSecret && k.skipSecrets {
		return
	}
	if !isRef {
		val, err := k.Resolver.ReadReference(v)
		k.setError(err)
		k.addSecret(action.DescribeReference(v), value.AppendStored(nil, val))
		return
	}
	result, sensitive, err := k.Resolver.FindResult(ref.Step)
	k.setError(err)
	fields := []string{ref.Field}
	if ref.Field == "" {
		fields = append([]string{"status", "error"}, k.Resolver.ListFields(result)...)
	}
	var content []byte
	for _, field := range fields {
		content = fmt.Appendf(content, "%s %s\n", field, k.digestField(ctx, value.Ref{Step: ref.Step, Field: field}, result))
	}
	if sensitive {
		k.addSecret(action.DescribeReference(ref), content)
	} else {
		k.add(action.DescribeReference(ref), content)
	}
}

func (k *keyBuilder) digestField(ctx context.Context, ref value.Ref, result *engine.Result) string {
	if result != nil {
		k.setError(k.Tracker.Remote.Fetch(result, ref.Field))
	}
	switch {
	case result == nil || ref.Field != "dir":
		return engine.Digest(k.describeField(ctx, ref, result))
	case result.Dir == "":
		return engine.Digest(nil)
	}
	// Other steps may have added files to the directory since it was recorded.
	digest, _ := k.digestArtifact(ctx, k.Tracker.Artifacts.Resolve(result.Dir))
	return digest
}

// digestArtifact returns the digest of describePath for a path in an artifact directory.
func (k *keyBuilder) digestArtifact(ctx context.Context, path string) (digest string, hasFiles bool) {
	digest, hasFiles, err := k.Tracker.treeDigests.GetDigest(ctx, path, &k.Tracker.privateHashes)
	k.setError(err)
	return digest, hasFiles
}

func (k *keyBuilder) describeField(ctx context.Context, ref value.Ref, result *engine.Result) []byte {
	if result != nil {
		switch ref.Field {
		case "output", "lines", "json", "output_file":
			return k.describeStream(ctx, result.Output)
		case "stderr":
			return k.describeStream(ctx, result.Stderr)
		}
		for _, field := range result.Spilled {
			if field.Name == ref.Field && field.Name != "value" && field.Name != "paths" {
				return []byte(field.SHA256 + engine.Digest(k.describeStream(ctx, result.Output)))
			}
		}
	}
	v, err := k.Resolver.ReadReference(ref)
	k.setError(err)
	content := k.encodeWithoutPaths(ctx, v)
	if ref.Field == "paths" {
		value.Walk(v, func(v value.Value) {
			if path, isText := v.(value.String); isText {
				content = append(content, k.describePath(ctx, host.Resolve(k.Flow.Workdir, string(path)))...)
			}
		})
	}
	return content
}

func (k *keyBuilder) describeStream(ctx context.Context, stream *engine.Stream) []byte {
	switch {
	case stream == nil:
		return nil
	case stream.Inline:
		return fmt.Appendf(nil, "%x", sha256.Sum256(stream.Head))
	case stream.SHA256 == "" || artifact.CheckFile(k.Tracker.Artifacts.Root, stream.Artifact) != nil:
		return k.describePath(ctx, k.Tracker.Artifacts.Resolve(stream.Path))
	}
	return []byte(stream.SHA256 + stream.Charset)
}

// describePath returns the names and hashes of the current files at path.
func (k *keyBuilder) describePath(ctx context.Context, path string) []byte {
	files := artifact.Tree{FollowLinks: true}
	if err := files.Add(path); !errors.Is(err, fs.ErrNotExist) {
		k.setError(err)
	}
	content, err := files.Describe(ctx, path, k.SelectHashCache(path))
	k.setError(err)
	return content
}

// encodeWithoutPaths returns the stored form of v, with each artifact path replaced by a digest of its content.
func (k *keyBuilder) encodeWithoutPaths(ctx context.Context, v value.Value) []byte {
	root := k.Tracker.Artifacts.Root + string(filepath.Separator)
	var replacements []string
	replace := func(text string) {
		if !strings.HasPrefix(text, root) {
			return
		}
		// The first element is the name that differs between runs.
		stem, _, _ := strings.Cut(text[len(root):], string(filepath.Separator))
		if digest, hasFiles := k.digestArtifact(ctx, root+stem); hasFiles {
			quoted := value.AppendStored(nil, value.String(root+stem))
			replacements = append(replacements, string(quoted[1:len(quoted)-1]), "<"+digest+">")
		}
	}
	value.Walk(v, func(v value.Value) {
		switch v := v.(type) {
		case value.String:
			replace(string(v))
		case value.Template:
			for _, part := range v {
				replace(part.Text)
			}
		}
	})
	stored := value.AppendStored(nil, v)
	if len(replacements) == 0 {
		return stored
	}
	return []byte(strings.NewReplacer(replacements...).Replace(string(stored)))
}

// DigestReferences returns a digest of the non-secret values that the step's arguments reference.
func (r *Record) DigestReferences(ctx context.Context) string {
	k := keyBuilder{Record: *r, skipSecrets: true}
	k.addReferences(ctx, r.Step.Work.Action.Args)
	return engine.Digest([]byte(k.key.String()))
}

package engine

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// maxUpstreamParts limits the parts of Upstream.Key. Above it, all dependencies are hashed into one part.
const maxUpstreamParts = 16

// Upstream is what a step's dependencies contribute to its cache key, apart from
// the fields that it references.
type Upstream struct {
	Key Fingerprint `json:"key,omitzero"`
	// Cleanup identifies the attempts of the dependencies that have a cleanup. A cached result with no declared output
	// is valid only for those attempts.
	Cleanup string `json:"cleanup,omitzero"`
}

// lineage summarizes an ended step, with its transitive dependencies.
type lineage struct {
	// key is the contribution to a dependant that references none of its fields.
	key string
	hookLineage
}

// hookLineage has digests of undo epochs and of attempts that have a cleanup.
type hookLineage struct{ undo, cleanup string }

// combineDigests returns a digest of the distinct non-empty digests, or "" if there are none.
func combineDigests(digests ...string) string {
	digests = slices.DeleteFunc(digests, func(digest string) bool { return digest == "" })
	slices.Sort(digests)
	if digests = slices.Compact(digests); len(digests) <= 1 {
		return strings.Join(digests, "")
	}
	return Digest([]byte(strings.Join(digests, "\n")))
}

func combineHookLineages(all []hookLineage) hookLineage {
	undo, cleanup := make([]string, len(all)), make([]string, len(all))
	for i, hooks := range all {
		undo[i], cleanup[i] = hooks.undo, hooks.cleanup
	}
	return hookLineage{combineDigests(undo...), combineDigests(cleanup...)}
}

// ancestry is the cache key contribution of a step's needs and those of its ancestors.
type ancestry struct {
	key   Fingerprint
	hooks hookLineage
}

// buildUpstream is called once the needs of n have ended.
func (s *State) buildUpstream(n *node) Upstream {
	ancestry := s.computeAncestry(n)
	if ancestry.hooks.undo != "" {
		ancestry.key += FingerprintPart("the undo history of its dependencies", []byte(ancestry.hooks.undo))
	}
	return Upstream{Key: ancestry.key, Cleanup: ancestry.hooks.cleanup}
}

func (s *State) computeAncestry(n *node) ancestry {
	inherited := s.computeParentAncestry(n.parent)
	parts, hooks := []string{string(inherited.key)}, []hookLineage{inherited.hooks}
	reads := newSet(n.step.Reads)
	for _, need := range n.needs {
		name, lineage := need.step.Name, s.computeLineage(need)
		hooks = append(hooks, lineage.hookLineage)
		if outputs := describeOutputs(need.result); outputs != nil {
			parts = append(parts, string(FingerprintPart(fmt.Sprintf("the outputs of step %q", name), outputs)))
		} else if !reads[name] {
			parts = append(parts, string(FingerprintPart(fmt.Sprintf("step %q", name), []byte(lineage.key))))
		}
		if need.childOutputs != "" {
			parts = append(parts, string(FingerprintPart(fmt.Sprintf("the outputs of the children of step %q", name), []byte(need.childOutputs))))
		}
	}
	key := Fingerprint(strings.Join(parts, ""))
	if len(parts) > maxUpstreamParts {
		key = FingerprintPart("its dependencies", []byte(key))
	}
	return ancestry{key, combineHookLineages(hooks)}
}

// computeParentAncestry returns the ancestry that all children of parent inherit.
func (s *State) computeParentAncestry(parent *node) ancestry {
	if parent == s.root {
		return ancestry{s.run.Upstream.Key, hookLineage{cleanup: s.run.Upstream.Cleanup}}
	}
	inherited, known := s.parentAncestries[parent]
	if !known {
		inherited = s.computeAncestry(parent)
		inherited.hooks = combineHookLineages([]hookLineage{inherited.hooks, s.computeOwnHookLineage(parent)})
		s.parentAncestries[parent] = inherited
	}
	return inherited
}

func (s *State) computeOwnHookLineage(n *node) (hooks hookLineage) {
	if n.dependencies != nil {
		hooks.undo = n.dependencies.UndoEpoch
	}
	if n.step.Cleanup != nil && len(n.attempts) > 0 {
		hooks.cleanup = s.attemptID(n)
	}
	return hooks
}

func (s *State) attemptID(n *node) string { return s.idempotencyKey(n) + strconv.Itoa(len(n.attempts)) }

func (s *State) computeLineage(n *node) lineage {
	if known, found := s.lineages[n]; found {
		return known
	}
	ancestry := s.computeAncestry(n)
	result := s.computeChildLineage(n)
	result.hookLineage = combineHookLineages([]hookLineage{result.hookLineage, ancestry.hooks, s.computeOwnHookLineage(n)})
	if outputs := describeOutputs(n.result); outputs != nil {
		result.key = Digest(outputs)
	} else if result.key == "" || n.status != Success || n.sideEffectStarted {
		result.key = Digest([]byte(result.key + string(n.status) + s.computeOwnDigest(n) + string(ancestry.key)))
	}
	s.lineages[n] = result
	return result
}

// computeChildLineage combines the children of parent. Its key is empty if there are none.
func (s *State) computeChildLineage(parent *node) (combined lineage) {
	var keys []byte
	var hooks []hookLineage
	for _, child := range parent.children {
		if !child.removed && !child.isHandler() {
			lineage := s.computeLineage(child)
			keys, hooks = append(keys, lineage.key...), append(hooks, lineage.hookLineage)
		}
	}
	if keys != nil {
		combined = lineage{Digest(keys), combineHookLineages(hooks)}
	}
	return combined
}

// computeOwnDigest identifies the action of n and its dependencies. If those were not recorded, the digest is unique to
// the attempt.
func (s *State) computeOwnDigest(n *node) string {
	switch {
	case n.status == Skipped:
		return ""
	case n.dependencies != nil && n.dependencies.Digest != "":
		return string(n.step.Fingerprint) + n.dependencies.Digest
	case n.sideEffectStarted || len(n.step.Reads) > 0:
		return s.attemptID(n)
	}
	return string(n.step.Fingerprint)
}

// summarizeDependencies returns the contribution of a subflow's run to its parent's cache keys.
func (s *State) summarizeDependencies() *Dependencies {
	lineage := s.computeChildLineage(s.root)
	return &Dependencies{Digest: Digest([]byte(lineage.key)), UndoEpoch: lineage.undo}
}

// describeOutputs lists the declared outputs of result with their hashes, or returns nil.
func describeOutputs(result *Result) (description []byte) {
	if result != nil {
		for _, file := range result.Outputs {
			description = fmt.Appendf(description, "%q %s\n", file.Path, file.SHA256)
		}
	}
	return description
}

// digestOutputs hashes the declared outputs of steps and of their descendants.
func digestOutputs(steps []*node) string {
	var description []byte
	for _, n := range steps {
		description = append(append(description, n.childOutputs...), describeOutputs(n.result)...)
	}
	if description == nil {
		return ""
	}
	return Digest(description)
}

package engine

import "github.com/ruflo-engine/ruflo/engine/value"

// InlineBytes is the maximum size of output that is stored in a Result.
const InlineBytes = 4 << 10

// Result is the product of a successful or failed attempt. Paths are relative to the run's artifact directory.
type Result struct {
	// Fields are the action-specific fields, such as exit_code or value.
	Fields value.Dict `json:"fields,omitzero"`
	// Spilled are the fields that are stored in files because they are large or contain a secret.
	Spilled []SpilledField `json:"spilled,omitzero"`
	Output  *Stream        `json:"output,omitzero"`
	Stderr  *Stream        `json:"stderr,omitzero"`
	// Dir is the attempt's directory. It may not exist while it is empty.
	Dir string `json:"dir,omitzero"`
	// Artifacts are the files in Dir.
	Artifacts []Artifact `json:"artifacts,omitzero"`
	// Outputs are the files of the step's declared outputs, by absolute path.
	Outputs []Artifact `json:"outputs,omitzero"`
	// Inputs is Dependencies.Inputs in store format 1, for cached steps only.
	Inputs []Input `json:"inputs,omitzero"`
	// Links names the steps whose files the result refers to by path. Only a cluster uses it.
	Links []string `json:"links,omitzero"`
	// SecretFreeDigests has the SHA256 of the output and of each spilled field that is known to contain no secret, and
	// so may be copied into a test.
	SecretFreeDigests []string `json:"cleared,omitzero"`
	// IsScanned is true if SecretDigests has the SHA256 of each file among Output and Artifacts in which the process that
	// ran the step found a secret.
	IsScanned     bool     `json:"is_scanned,omitzero"`
	SecretDigests []string `json:"secret_digests,omitzero"`
	// Signal names the signal that ended a wait_for().
	Signal string `json:"signal,omitzero"`
	// SidecarDigest identifies the blob with the metadata that another cluster worker needs to read the result, such as
	// the secrets in its files.
	SidecarDigest string `json:"hidden,omitzero"`
	// StateChanges are the state.set() updates to commit if the run succeeds. None deletes a key.
	StateChanges value.Dict `json:"sets,omitzero"`
	// Secrets are the secrets of the child runs whose files the result refers to.
	Secrets []SecretSource `json:"secrets,omitzero"`
	// Redacted is true if the step is sensitive and its result was not stored.
	Redacted bool `json:"withheld,omitzero"`
}

// hasOnlyFields reports whether every member of r except Fields is zero.
func (r *Result) hasOnlyFields() bool {
	return r.Spilled == nil && r.Output == nil && r.Stderr == nil && r.Dir == "" && r.Artifacts == nil && r.Outputs == nil &&
		r.Inputs == nil && r.Links == nil && r.SecretFreeDigests == nil && !r.IsScanned && r.SecretDigests == nil && r.Signal == "" &&
		r.SidecarDigest == "" && r.StateChanges == nil && r.Secrets == nil && !r.Redacted
}

// SecretSource names a secret, and the directory of the flow that reads it.
type SecretSource struct {
	Name string `json:"name"`
	Dir  string `json:"dir"`
}

// Artifact is the path, size and hash of a file at the time it was recorded.
type Artifact struct {
	Path   string `json:"path"`
	Size   int64  `json:"size"`
	SHA256 string `json:"sha256,omitzero"`
	// Modified, in Unix nanoseconds, avoids rehashing an unmodified file.
	Modified int64 `json:"modified,omitzero"`
}

// Stream is a step's standard output, standard error or response body.
type Stream struct {
	Artifact
	// Inline is true if Head is the complete content. The file is then written only when its path is requested, and
	// SHA256 may be empty.
	Inline bool `json:"inline,omitzero"`
	// Head is otherwise the first InlineBytes, masked, for display.
	Head []byte `json:"head,omitzero"`
	// Charset is the declared encoding of the content, unless that is UTF-8. Such
	// a stream is never Inline, and its Head is decoded.
	Charset string `json:"charset,omitzero"`
}

// SpilledField is a result field that is stored in a file.
type SpilledField struct {
	Name string `json:"name"`
	Artifact
	// Unavailable, if set, is the reason why the field has no file and cannot be read.
	Unavailable string `json:"unavailable,omitzero"`
	// Patch, if set, locates the value in a patch log. SHA256 is then that of the record, and the file at Path is written
	// only when it is requested.
	Patch *PatchRecord `json:"patch,omitzero"`
}

// PatchRecord identifies a record, by the offset of its end, in the file in which the rounds of a loop store the changes to its state.
type PatchRecord struct {
	Log string `json:"log"`
	End int64  `json:"end"`
}

// PatchedFields returns the spilled fields of r, which may be nil, that have a Patch.
func (r *Result) PatchedFields() (fields []SpilledField) {
	for i := 0; r != nil && i < len(r.Spilled); i++ {
		if r.Spilled[i].Patch != nil {
			fields = append(fields, r.Spilled[i])
		}
	}
	return fields
}

// Files returns every file that r refers to, except those of PatchedFields.
func (r *Result) Files() []Artifact {
	if r == nil {
		return nil
	}
	files := append([]Artifact(nil), r.Artifacts...)
	for _, stream := range []*Stream{r.Output, r.Stderr} {
		if stream != nil && !stream.Inline {
			files = append(files, stream.Artifact)
		}
	}
	for _, field := range r.Spilled {
		if field.Unavailable == "" && field.Patch == nil {
			files = append(files, field.Artifact)
		}
	}
	return files
}

package protocol

import "github.com/ruflo-engine/ruflo/store/cluster"

// ResultMetadata is what another worker needs to read a result, other than its files and
// its Links. It is stored in the archive under Result.SidecarDigest, so its tags cannot change.
type ResultMetadata struct {
	// Salt prevents a brute-force search on the digest, which is in Temporal's history.
	Salt string `json:"Salt"`
	// Secrets are those that the result's files contain.
	Secrets        [][]byte              `json:"Secrets,omitzero"`
	ArtifactRefs   []cluster.ArtifactRef `json:"Loans,omitzero"`
	SpecialEntries []SpecialEntry        `json:"Fixtures,omitzero"`
	// Owner is set for a sensitive step.
	Owner ResultOwner `json:"Keeper,omitzero"`
}

// SpecialEntry is a symbolic link in a step's directory or, if Target is empty, an empty directory.
type SpecialEntry struct {
	// Path is relative to the artifact directory.
	Path   string `json:"Path"`
	Target string `json:"Target,omitzero"`
}

// ResultOwner identifies the worker that has the unredacted result of Step in memory.
type ResultOwner struct {
	Worker    string            `json:"Worker"`
	Execution cluster.Execution `json:"Pass"`
	Step      string            `json:"Step"`
}

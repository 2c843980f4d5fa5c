package cluster

import (
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/value"
)

// ExecutionPlan contains the data that a worker needs for an execution.
type ExecutionPlan struct {
	Plan   *engine.Plan  `json:"plan"`
	Inputs engine.Inputs `json:"inputs"`
	Origin
	Bundle
	// Pinned and Refresh are the options of a resume, which its subflows inherit.
	Pinned  bool `json:"pinned,omitzero"`
	Refresh bool `json:"refresh,omitzero"`
}

// Origin describes where a run was started. A subflow inherits its parent's, except for ArtifactRefs.
type Origin struct {
	// Root is the directory to which the flow's name is relative.
	Root string `json:"root"`
	// ShownFrom is the directory to which paths in messages are relative.
	ShownFrom string `json:"shown_from"`
	// ArtifactDir is the same path on every worker, so that artifact paths are valid on all of them.
	ArtifactDir string `json:"artifact_dir"`
	// Zone is the name of the client's time zone, if known.
	Zone string `json:"zone,omitzero"`
	// Directory identifies the root run's flow directory. Earlier releases did not record it.
	Directory *DirectoryID `json:"directory,omitzero"`
	// RootRun is the run that a subflow descends from. It is empty for that run itself.
	RootRun string `json:"root_run,omitzero"`
	// ArtifactRefs are the results to whose files a subflow's parameters point.
	ArtifactRefs []ArtifactRef `json:"loans,omitzero"`
}

// DirectoryID distinguishes a flow's directory from a copy of it at the same path.
type DirectoryID struct {
	FlowFile string `json:"flow_file"`
	// Inode is the directory's. FlowChanged is the change time of FlowFile in Unix nanoseconds.
	Inode       uint64    `json:"inode"`
	FlowChanged int64     `json:"flow_changed"`
	Checked     time.Time `json:"checked"`
}

// Bundle contains the files, other than sources, that are uploaded with a run.
type Bundle struct {
	// Packed is the time at which the files were read.
	Packed   time.Time `json:"packed"`
	Scripts  []Script  `json:"scripts,omitzero"`
	Subflows []Subflow `json:"subflows,omitzero"`
	// Files are the absolute paths of flow(files=), whose content is in the run's Tree.
	Files []string `json:"files,omitzero"`
	// Listings has the client's files below some declared paths, which were not uploaded.
	Listings map[string][]string `json:"listings,omitzero"`
	// Dotenv has the non-secret .env variables of each flow's directory.
	Dotenv map[string]map[string]string `json:"dotenv,omitzero"`
	// Withheld lists the names of the other variables in those .env files.
	Withheld map[string][]string `json:"withheld,omitzero"`
	// Exported has the exported variables that the root flow read with env(), and
	// Checksums a 16-bit checksum of each non-secret variable of the client.
	Exported  value.Dict        `json:"exported,omitzero"`
	Checksums map[string]string `json:"checksums,omitzero"`
}

// Script is a script file with an absolute path.
type Script struct {
	engine.Source
	Executable bool `json:"executable,omitzero"`
}

// Subflow is a flow that a run may start, with the inputs of its preliminary evaluation.
type Subflow struct {
	File    string        `json:"file"`
	Inputs  engine.Inputs `json:"inputs"`
	Scripts []Script      `json:"scripts,omitzero"`
}

// ArtifactRef refers to the files of a step in another run with the same ArtifactDir.
type ArtifactRef struct {
	Producer
	Result *engine.Result `json:"result"`
	// OnDemand is true if the files are downloaded only when one of their paths is used.
	OnDemand bool `json:"on_demand,omitzero"`
}

// Producer identifies a step of a run.
type Producer struct {
	Run  string `json:"run"`
	Step string `json:"step"`
}

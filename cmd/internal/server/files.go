package server

import (
	"bytes"
	"cmp"
	"io"
	"mime"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/access"
	"github.com/ruflo-engine/ruflo/engine/artifact"
	"github.com/ruflo-engine/ruflo/engine/overview"
	"github.com/ruflo-engine/ruflo/engine/runs"
	"github.com/ruflo-engine/ruflo/engine/secret"
)

type download struct {
	Name string `json:"name"`
	Path string `json:"path"`
	Size int64  `json:"size"`
	URL  string `json:"url"`
}

type filePage struct {
	Total int        `json:"total"`
	Files []download `json:"files"`
}

// listDownloads returns a step's output and artifacts, without URLs. It omits output that contains a secret; the log
// has the masked text.
func listDownloads(result *engine.Result) (downloads []download) {
	if result == nil || result.Redacted {
		return nil
	}
	add := func(name string, file engine.Artifact) {
		if filepath.IsLocal(file.Path) {
			downloads = append(downloads, download{Name: name, Path: file.Path, Size: file.Size})
		}
	}
	if output := result.Output; output != nil && output.Size > 0 && (output.Inline || !strings.Contains(string(output.Head), secret.Masked)) {
		add("output", output.Artifact)
	}
	for _, file := range result.Artifacts {
		add(strings.TrimPrefix(file.Path, result.Dir+"/"), file)
	}
	return downloads
}

// setDownloadURLs completes downloads, which belong to step of run id, and returns them.
func setDownloadURLs(downloads []download, id, step string) []download {
	for i, file := range downloads {
		downloads[i].URL = cmp.Or(file.URL, "/api/runs/"+id+"/artifact?"+url.Values{"step": {step}, "path": {file.Path}}.Encode())
	}
	return downloads
}

func (s *Server) listFiles(w http.ResponseWriter, r *http.Request, run engine.Summary) error {
	offset, limit, err := parsePage(r)
	if err != nil {
		return err
	}
	index, position, err := s.findStep(r, run.ID)
	if err != nil {
		return err
	}
	step, search := &index.Steps[position], strings.ToLower(r.URL.Query().Get("search"))
	files := listDownloads(step.Result)
	if result := step.Result; result != nil && !result.Redacted && result.Stderr != nil && result.Stderr.Size > 0 {
		// Errors often quote credentials, so stderr is served from the masked log.
		filter := url.Values{"step": {step.Step.Name}, "attempt": {strconv.Itoa(max(1, step.Attempts))}, "stream": {"stderr"}}
		files = slices.Insert(files, 0, download{"stderr", result.Stderr.Path, result.Stderr.Size, "/api/runs/" + run.ID + "/log.txt?" + filter.Encode()})
	}
	files = slices.DeleteFunc(files, func(file download) bool { return !strings.Contains(strings.ToLower(file.Name), search) })
	return writeJSON(w, http.StatusOK, filePage{len(files), setDownloadURLs(overview.SlicePage(files, offset, limit), run.ID, step.Step.Name)})
}

func (s *Server) getArtifact(w http.ResponseWriter, r *http.Request, run engine.Summary) error {
	index, position, err := s.findStep(r, run.ID)
	if err != nil {
		return err
	}
	report, err := s.materializeStep(r.Context(), index.Report, position)
	if err != nil {
		return err
	}
	// path may be absolute, as in the run's JSON.
	path := strings.TrimPrefix(r.URL.Query().Get("path"), report.ArtifactDir+"/")
	missing := newHTTPError(http.StatusNotFound, "the step has no file %q in the run's artifact directory", path)
	if !slices.ContainsFunc(listDownloads(report.Steps[0].Result), func(d download) bool { return d.Path == path }) {
		return missing
	}
	file, info, err := runs.OpenArtifact(report.ArtifactDir, path)
	if err != nil {
		return missing
	}
	defer file.Close()
	if getCaller(r).Role != access.Admin {
		if mayContainSecret(index.Report, report, path, file) {
			return newSecretFileError()
		}
		if err := s.checkKnownSecrets(r, run, file); err != nil {
			return err
		}
	}
	setDownloadHeaders(w, "application/octet-stream", filepath.Base(path))
	http.ServeContent(w, r, "", info.ModTime(), file)
	return nil
}

func newSecretFileError() error {
	return newHTTPError(http.StatusForbidden, "the file may contain a secret or a sensitive result, or was modified after its step, so downloading it requires the role admin")
}

// mayContainSecret applies the scan by the process that ran the only step of materialized, whose mask was complete, to
// content, the file at path. Without a scan of that content, it reports whether run may have had a secret
// that the server cannot read, such as a rotated one or a sensitive result.
func mayContainSecret(run, materialized *engine.Report, path string, content io.ReaderAt) bool {
	result := materialized.Steps[0].Result
	if output := result.Output; output != nil && output.Inline && output.Path == path {
		if actual, err := io.ReadAll(io.NewSectionReader(content, 0, engine.InlineBytes+1)); err == nil && bytes.Equal(actual, output.Head) {
			return false // output that contains a secret is never inline
		}
	}
	for _, file := range result.Files() {
		if file.Path == path && result.IsScanned {
			return slices.Contains(result.SecretDigests, file.SHA256) || artifact.CheckFile(materialized.ArtifactDir, file) != nil
		}
	}
	return len(run.Secrets) > 0 || slices.ContainsFunc(run.Steps, func(step engine.StepReport) bool { return step.Step.Sensitive || step.ChildRun != "" })
}

// checkKnownSecrets returns an error if file contains a credential, or a secret that the server can read.
func (s *Server) checkKnownSecrets(r *http.Request, run engine.Summary, file io.ReaderAt) error {
	inputs, err := s.Service.ReadInputs(r.Context(), run.ID)
	if err != nil {
		return err
	}
	flow := &engine.Flow{File: run.File, Inputs: *inputs, Secrets: slices.Clone(run.Secrets)}
	for _, served := range s.registry.ListFlows() {
		flow.Secrets = append(flow.Secrets, served.Secrets...)
	}
	environment, _ := secret.ReadEnvironment(filepath.Dir(run.File)) // the run reports errors in .env
	if !secret.NewMask(flow, environment).IsAbsentFrom(file, 0) {
		return newSecretFileError()
	}
	return nil
}

// setDownloadHeaders prevents a browser from rendering the response as a page.
func setDownloadHeaders(w http.ResponseWriter, contentType, fileName string) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": fileName}))
	w.Header().Set("Content-Security-Policy", "sandbox; default-src 'none'")
}

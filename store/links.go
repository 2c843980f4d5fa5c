package store

import (
	"encoding/json/v2"
	"os"
	"path/filepath"
	"strings"

	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/store/kv"
)

// linksDir contains one file for each Link. All domains share it.
const linksDir = "links"

func convertLinkPaths(l backend.Link, convert func(string) string) backend.Link {
	converted := backend.Link{Path: convert(l.Path), NamePrefix: l.NamePrefix}
	for _, target := range l.Targets {
		converted.Targets = append(converted.Targets, convert(target))
	}
	return converted
}

// ReadLinks returns the links that are recorded in the workspace directory, which need not exist.
func ReadLinks(workspace string) ([]backend.Link, error) {
	entries, err := os.ReadDir(filepath.Join(workspace, linksDir))
	if host.IgnoreNotExist(err) != nil {
		return nil, err
	}
	var links []backend.Link
	for _, entry := range entries {
		path := filepath.Join(workspace, linksDir, entry.Name())
		if !strings.HasSuffix(path, ".json") {
			continue // a temporary file of Links.SaveLink
		}
		content, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		var link backend.Link
		if err := json.Unmarshal(content, &link); err != nil {
			return nil, kv.Corruptf("%s: %v", path, err)
		}
		links = append(links, convertLinkPaths(link, project(filepath.Dir(workspace)).absolute))
	}
	return links, nil
}

type Links struct{ store *Store }

func (l Links) Links() ([]backend.Link, error) { return ReadLinks(l.store.workspace) }

// SaveLink records link, and replaces any record with the same Path.
func (l Links) SaveLink(link backend.Link) error {
	link = convertLinkPaths(link, l.store.project().relative)
	content, err := json.Marshal(link)
	if err != nil {
		return err
	}
	if err := l.store.Create(); err != nil {
		return err
	}
	return l.store.wrapError(writeFile(filepath.Join(l.store.workspace, linksDir, hashName(link.Path)+".json"), content))
}

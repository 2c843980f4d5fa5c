package registry

import (
	"context"
	"path/filepath"
	"slices"
	"sync"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/engine/runs"
)

// LinkStore records the symbolic links that servers have followed.
type LinkStore interface {
	Links() ([]backend.Link, error)
	SaveLink(backend.Link) error
}

// linkRegistry tracks the real directories that the served directory resolves to.
// A run uses the real path of its flow, so it stays on one revision; the
// recorded links give a flow the same name in every revision.
type linkRegistry struct {
	// dir is the served directory, and root the real directory that contains the workspace.
	dir, root string
	store     LinkStore
	service   *runs.Service

	mu    sync.Mutex
	links []backend.Link
}

// load reads the links that earlier servers recorded.
func (r *linkRegistry) load() error {
	links, err := r.store.Links()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.links = links
	return err
}

func (r *linkRegistry) getLinks() []backend.Link {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.links
}

// Contains reports whether a flow file is in the served directory, or in a
// current or earlier target of a link there.
func (r *linkRegistry) Contains(file string) bool {
	if target, err := filepath.EvalSymlinks(r.dir); err == nil && host.IsWithin(file, target) {
		return true
	}
	return slices.ContainsFunc(r.getLinks(), func(link backend.Link) bool {
		return host.IsWithin(link.Path, r.dir) && slices.ContainsFunc(link.Targets, func(target string) bool { return host.IsWithin(file, target) })
	})
}

// recordLinks saves each linked directory of t that has scripts and is not recorded yet.
func (r *linkRegistry) recordLinks(ctx context.Context, t tree) error {
	for _, m := range t.mounts {
		isRecorded := func(link backend.Link) bool { return link.Path == m.path && slices.Contains(link.Targets, m.target) }
		if m.path == m.target || slices.ContainsFunc(r.getLinks(), isRecorded) {
			continue
		}
		if files := t.listFiles(m); len(files) > 0 {
			if err := r.saveMount(ctx, m, files); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t tree) listFiles(m mount) (paths []string) {
	for path, file := range t.files {
		if file.mount == m {
			paths = append(paths, path)
		}
	}
	return paths
}

func (r *linkRegistry) saveMount(ctx context.Context, m mount, files []string) (err error) {
	if err := r.load(); err != nil { // another server may have recorded it
		return err
	}
	links, link := r.getLinks(), backend.Link{Path: m.path}
	if index := slices.IndexFunc(links, func(known backend.Link) bool { return known.Path == m.path }); index >= 0 {
		link = links[index]
	} else if link.NamePrefix, err = r.chooseNamePrefix(ctx, m, files); err != nil {
		return err
	}
	if !slices.Contains(link.Targets, m.target) {
		link.Targets = append(slices.Clip(link.Targets), m.target)
	}
	if err := r.store.SaveLink(link); err != nil {
		return err
	}
	return r.load()
}

// chooseNamePrefix returns the prefix for a new link: its path from the
// workspace's parent. If a flow in files already has runs under its default name,
// that name is kept instead, because its state and schedule are stored under it.
func (r *linkRegistry) chooseNamePrefix(ctx context.Context, m mount, files []string) (string, error) {
	for _, file := range files {
		history, err := r.service.List(ctx, backend.Filter{File: file, Limit: 1})
		if err != nil {
			return "", err
		}
		if len(history) > 0 && history[0].Flow == r.getDefaultName(file) {
			return filepath.Dir(r.getDefaultName(filepath.Join(m.target, "flow.star"))), nil
		}
	}
	// The path to root may contain links too.
	for ancestor := m.path; ancestor != filepath.Dir(ancestor); ancestor = filepath.Dir(ancestor) {
		if (mount{ancestor, r.root}).isCurrent() {
			return filepath.Rel(ancestor, m.path)
		}
	}
	return filepath.Rel(r.root, m.path)
}

// getDefaultName returns the name of the flow in file if it declares none.
func (r *linkRegistry) getDefaultName(file string) string {
	return engine.LoadRequest{Root: r.root, File: file, DefaultName: backend.FindLinkedName(r.getLinks(), file)}.GetDefaultName()
}

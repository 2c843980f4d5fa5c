package artifact

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/engine/secret"
)

// A result stores file names, which can contain a secret. Such a file is recorded
// under an alias: a link in a sibling of the attempt's directory.
const (
	aliasSuffix = ".masked"
	// namesFile, in the alias directory, contains NUL-terminated pairs of alias and original name.
	namesFile = "names"
)

func formatAliasPath(aliasDir string, index int, maskedPath string) string {
	return filepath.Join(aliasDir, strconv.Itoa(index)+"-"+filepath.Base(maskedPath))
}

// RecordTree hashes and syncs the files of the attempt directory name, and returns them with relative paths.
func (d *Directory) RecordTree(name string, mask *secret.Mask) ([]engine.Artifact, error) {
	var tree Tree
	err := tree.Add(d.Resolve(name))
	if err == nil {
		err = aliasArtifacts(&tree, d.Resolve(name), mask)
	}
	if err == nil {
		err = tree.HashAndSync(nil)
	}
	for i, file := range tree.Files {
		tree.Files[i].Path = strings.TrimPrefix(file.Path, d.Root+string(filepath.Separator))
	}
	return tree.Files, err
}

// aliasArtifacts uses hard links, because the cache and a cluster copy only recorded files. It also records namesFile.
func aliasArtifacts(tree *Tree, dir string, mask *secret.Mask) error {
	aliasDir := dir + aliasSuffix
	var names []byte
	for i, file := range tree.Files {
		name := file.Path[len(dir)+1:]
		if !mask.Contains(name) {
			continue
		}
		alias := formatAliasPath(aliasDir, i, mask.Text(name))
		target, err := filepath.EvalSymlinks(file.Path)
		if err = errors.Join(MakeDir(aliasDir), err); err == nil {
			err = os.Link(target, alias)
		}
		if err != nil {
			return err
		}
		tree.Files[i].Path, names = alias, append(names, filepath.Base(alias)+"\x00"+name+"\x00"...)
	}
	if names == nil {
		return nil
	}
	list := filepath.Join(aliasDir, namesFile)
	tree.Files, tree.Directories = append(tree.Files, engine.Artifact{Path: list}), append(tree.Directories, aliasDir)
	return os.WriteFile(list, names, 0o600)
}

// RestoreNames links the aliases of a cached or downloaded result to their original names.
func RestoreNames(artifactDir string, result *engine.Result) error {
	list := filepath.Join(result.Dir+aliasSuffix, namesFile)
	if len(result.Artifacts) == 0 || result.Artifacts[len(result.Artifacts)-1].Path != list {
		return nil
	}
	dir := host.Resolve(artifactDir, result.Dir)
	content, err := os.ReadFile(host.Resolve(artifactDir, list))
	for names := strings.Split(string(content), "\x00"); len(names) > 1 && err == nil; names = names[2:] {
		if !filepath.IsLocal(names[0]) || !filepath.IsLocal(names[1]) {
			continue
		}
		path := filepath.Join(dir, names[1])
		if err = os.MkdirAll(filepath.Dir(path), 0o700); err == nil {
			err = os.Link(filepath.Join(dir+aliasSuffix, names[0]), path)
		}
		if errors.Is(err, fs.ErrExist) {
			err = nil
		}
	}
	return host.IgnoreNotExist(err) // Verify reports missing files
}

// AliasOutputs replaces the paths in outputs that contain a secret with symbolic links, so that Verify checks the original files.
func (d *Directory) AliasOutputs(outputs []engine.Artifact, mask *secret.Mask, workdir, step string, attempt int) error {
	var aliasDir string
	for i, file := range outputs {
		// workdir is already stored unmasked.
		if !mask.Contains(strings.TrimPrefix(file.Path, workdir)) {
			continue
		}
		if aliasDir == "" {
			aliasDir = d.Resolve(GenerateStem(step, attempt) + aliasSuffix)
		}
		outputs[i].Path = formatAliasPath(aliasDir, i, mask.Text(file.Path))
		if err := errors.Join(MakeDir(aliasDir), os.Symlink(file.Path, outputs[i].Path)); err != nil {
			return err
		}
	}
	if aliasDir == "" {
		return nil
	}
	return d.Sync(aliasDir)
}

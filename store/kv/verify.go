package kv

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"
	"github.com/dgraph-io/badger/v4/pb"
	"github.com/dgraph-io/badger/v4/table"
	"github.com/dgraph-io/ristretto/v2/z"
	"google.golang.org/protobuf/proto"

	"github.com/ruflo-engine/ruflo/engine/host"
)

// On a corrupt table, Badger panics in its own goroutine or silently ignores the rest of the table. On a corrupt
// manifest, it deletes tables. So files that changed since the last lease are verified before Badger opens them.

// fileListName is the file that contains dirScan.fileList as of the end of the last lease.
const fileListName = "SEAL"

// emptyValueLogBytes is the size of a value log that was closed properly.
const emptyValueLogBytes = 20

// dirScan describes the files in the database directory.
type dirScan struct {
	// fileList has the name, size and modification time of the manifest and of each table.
	fileList []byte
	tables   []string
	// emptyValueLogs were closed properly, and have only a header.
	emptyValueLogs []string
	// crashed is true if the last process did not close the database.
	crashed bool
	// logBytes is the approximate size of the logs to replay.
	logBytes int64
}

// scanDir describes dir. It also removes empty log files, which a crash can leave and Badger rejects.
func scanDir(dir string) (scan dirScan, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return scan, err
	}
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil {
			return scan, err
		}
		switch kind := filepath.Ext(entry.Name()); {
		case (kind == ".mem" || kind == ".vlog") && info.Size() == 0:
			if err := os.Remove(filepath.Join(dir, entry.Name())); err != nil {
				return scan, err
			}
		case kind == ".mem", kind == ".vlog" && info.Size() > emptyValueLogBytes:
			scan.crashed = true
			scan.logBytes += info.Sys().(*syscall.Stat_t).Blocks * 512
		case kind == ".vlog":
			scan.emptyValueLogs = append(scan.emptyValueLogs, entry.Name())
		case kind == ".sst":
			scan.tables = append(scan.tables, entry.Name())
			fallthrough
		case entry.Name() == badger.ManifestFilename:
			scan.fileList = fmt.Appendln(scan.fileList, entry.Name(), info.Size(), info.ModTime().UnixNano())
		}
	}
	return scan, nil
}

// checkDir scans dir and verifies its files if they changed since the last lease.
func checkDir(dir string) (dirScan, error) {
	scan, err := scanDir(dir)
	if err != nil {
		return scan, err
	}
	if saved, _ := os.ReadFile(filepath.Join(dir, fileListName)); !bytes.Equal(saved, scan.fileList) {
		if err = verifyFiles(dir, scan); err == nil && !scan.crashed {
			saveFileList(dir)
		}
	}
	return scan, err
}

// saveFileList ignores errors and does not sync: without the list, the next open verifies the files.
func saveFileList(dir string) {
	scan, err := scanDir(dir)
	if err != nil {
		return
	}
	// O_TRUNC would make some file systems flush the file on close.
	if file, err := os.OpenFile(filepath.Join(dir, fileListName), os.O_WRONLY|os.O_CREATE, 0o600); err == nil {
		_, _ = file.Write(scan.fileList)
		_ = errors.Join(file.Truncate(int64(len(scan.fileList))), file.Close())
	}
}

func verifyFiles(dir string, scan dirScan) error {
	manifest, err := readManifest(dir)
	if err != nil {
		return err
	}
	// A crash may leave a table that is not in the manifest.
	if len(scan.tables) > len(manifest.Tables) && !scan.crashed {
		return Corruptf("state/%s does not list all its tables", badger.ManifestFilename)
	}
	for id := range manifest.Tables {
		err := recoverPanic(func() error { return verifyTable(table.NewFilename(id, dir)) })
		if _, isCorrupt := errors.AsType[*CorruptionError](err); isCorrupt || errors.Is(err, fs.ErrNotExist) {
			return Corruptf("state/%s is missing, truncated or modified", table.IDToFilename(id))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func verifyTable(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	mapped, err := z.OpenMmapFileUsing(file, 0, false)
	if err != nil {
		return classifyError(err)
	}
	defer func() { _ = z.Munmap(mapped.Data) }()
	opened, err := table.OpenTable(mapped, table.Options{ReadOnly: true, ChkMode: options.NoVerification})
	if err == nil {
		err = opened.VerifyChecksum()
	}
	return classifyError(err)
}

func readManifest(dir string) (badger.Manifest, error) {
	file, err := os.Open(filepath.Join(dir, badger.ManifestFilename))
	if err != nil {
		return badger.Manifest{}, host.IgnoreNotExist(err)
	}
	defer func() { _ = file.Close() }()
	manifest, _, err := badger.ReplayManifestFile(file, 0, badgerOptions(dir))
	if err != nil {
		return manifest, Corruptf("state/%s cannot be read: %v", badger.ManifestFilename, err)
	}
	return manifest, nil
}

// rewriteManifest replaces the manifest with one record of the current tables. Each lease appends a record and
// each open replays them all, but Badger rewrites it only after 10,000 deletions.
func rewriteManifest(dir string) error {
	const headerBytes, minBytes = 8, 2 << 10
	path := filepath.Join(dir, badger.ManifestFilename)
	old, err := os.ReadFile(path)
	if err != nil || len(old) < minBytes {
		return err
	}
	manifest, err := readManifest(dir)
	if err != nil {
		return err
	}
	var tables pb.ManifestChangeSet
	for id, entry := range manifest.Tables {
		tables.Changes = append(tables.Changes, &pb.ManifestChange{
			Id: id, Op: pb.ManifestChange_CREATE, Level: uint32(entry.Level), KeyId: entry.KeyID, Compression: uint32(entry.Compression),
		})
	}
	record, err := proto.Marshal(&tables)
	if err != nil {
		return err
	}
	rewritten := binary.BigEndian.AppendUint32(old[:headerBytes], uint32(len(record)))
	rewritten = binary.BigEndian.AppendUint32(rewritten, crc32.Checksum(record, crc32.MakeTable(crc32.Castagnoli)))
	return host.WriteFile(path, append(rewritten, record...), 0o600)
}

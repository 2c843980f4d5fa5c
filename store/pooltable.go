package store

import (
	"encoding/binary"
	"encoding/json/v2"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"syscall"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/admission"
)

// poolTableFile stores an admission.SharedTable, for use under the file's lock.
//
// It is never synced, because no holder survives a crash of the machine; a table that cannot be
// decoded is empty. It must survive the death of a writer, so each version is written beside the
// previous one, and then the header is replaced in one write.
type poolTableFile struct {
	file *os.File
	// table is the decoded version that header describes, or nil.
	header poolTableHeader
	table  *admission.SharedTable
}

// poolTableHeader locates the JSON of the table. Version is random.
type poolTableHeader struct{ Version, Offset, Length int64 }

const poolTableHeaderSize = 24

// lockFile is flock(2). flock.Flock would reopen the file for each lock.
func lockFile(file *os.File, operation int) error {
	for {
		if err := syscall.Flock(int(file.Fd()), operation); err != syscall.EINTR {
			return os.NewSyscallError("flock", err)
		}
	}
}

// update calls change with the table, and stores it.
func (f *poolTableFile) update(change func(*admission.SharedTable) error) (err error) {
	if err := lockFile(f.file, syscall.LOCK_EX); err != nil {
		return err
	}
	if err = f.read(); err == nil {
		err = change(f.table)
	}
	if err == nil {
		err = f.write()
	}
	if err != nil {
		f.table = nil
	}
	return errors.Join(err, lockFile(f.file, syscall.LOCK_UN))
}

// read sets f.table, which it decodes only if another process has written it.
func (f *poolTableFile) read() error {
	var encoded [poolTableHeaderSize]byte
	if _, err := f.file.ReadAt(encoded[:], 0); err != nil && err != io.EOF {
		return err
	}
	var header poolTableHeader
	if _, err := binary.Decode(encoded[:], binary.LittleEndian, &header); err != nil || f.table != nil && header == f.header {
		return err
	}
	content, err := io.ReadAll(io.NewSectionReader(f.file, max(header.Offset, 0), max(header.Length, 0)))
	if err != nil {
		return err
	}
	if f.header, f.table = header, new(admission.SharedTable); json.Unmarshal(content, f.table, engine.RecordOptions()) != nil {
		f.header, f.table = poolTableHeader{}, new(admission.SharedTable)
	}
	return nil
}

func (f *poolTableFile) write() error {
	content, err := json.Marshal(f.table, engine.RecordOptions())
	if err != nil {
		return err
	}
	header := poolTableHeader{rand.Int64(), poolTableHeaderSize, int64(len(content))}
	if header.Offset+header.Length > f.header.Offset {
		header.Offset = max(header.Offset, f.header.Offset+f.header.Length)
	}
	encoded, err := binary.Append(nil, binary.LittleEndian, header)
	if err == nil {
		_, err = f.file.WriteAt(content, header.Offset)
	}
	if err == nil {
		_, err = f.file.WriteAt(encoded, 0)
	}
	f.header = header
	return err
}

package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const logFlow = `step("print", shell('seq -f "2030-01-31T09:00:00Z INFO worker-3 processed record %.0f of the daily batch" 1000000 | tee lines.txt'))`

// benchLogSearch searches for a line in the middle, which both programs find only by reading every line.
func benchLogSearch(b *bench) (err error) {
	s, err := b.startServer()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.stop()) }()
	if err := os.WriteFile(filepath.Join(s.dir, "log.star"), []byte(logFlow), 0o644); err != nil {
		return err
	}
	if err := runUntimed(s.dir, b.ruflo, "run", "log.star", "--id", "log"); err != nil {
		return err
	}
	const text = "record 567890 "
	search := s.buildCurlCommand("api/runs/log/log?step=print&search="+strings.ReplaceAll(text, " ", "+"), 1)
	if found, err := exec.Command(search[0], search[1:]...).Output(); strings.Count(string(found), text) != 1 {
		return errors.Join(err, errors.New("the search did not return exactly the one matching line"))
	}
	return b.compareCandidates("a search in 1,000,000 log lines, through the API (MB are the client's)", s.dir,
		candidate{name: "ruflo", command: search},
		candidate{name: "grep -i -F", command: []string{"grep", "-i", "-F", text, "lines.txt"}, maxSlowdown: 3},
		candidate{name: "grep -F", command: []string{"grep", "-F", text, "lines.txt"}, maxSlowdown: 3})
}

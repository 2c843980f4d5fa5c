package main

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
)

func benchHTTP(b *bench) error {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"ok": true}`)
	}))
	defer server.Close()
	gets := newFan("1,000 GETs on loopback, 16 at once (peers run curl)", 1000)
	gets.parallel, gets.command, gets.action = 16, "curl -sf -o /dev/null "+server.URL, fmt.Sprintf("http(%q)", server.URL)
	return b.compareGraph(gets, map[string]target{"make": {minSpeedup: 18}})
}

func benchDownload(b *bench) error {
	block := make([]byte, 1_000_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(block) // never fails
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", strconv.Itoa(1000*len(block)))
		for range 1000 {
			if _, err := w.Write(block); err != nil {
				return
			}
		}
	}))
	defer server.Close()
	dir, err := b.createWorkloadDir(map[string]string{"flow.star": fmt.Sprintf("step(\"get\", http(%q, save_as = \"file\"))\n", server.URL)})
	if err != nil {
		return err
	}
	remove := func() error { return os.RemoveAll(filepath.Join(dir, "file")) }
	err = b.compareCandidates("download of 1 GB", dir,
		candidate{name: "ruflo", command: []string{b.ruflo, "run"}, before: remove, maxMegabytes: 100},
		candidate{name: "curl and sha256sum", command: []string{"sh", "-c", "curl -sf -o file " + server.URL + " && sha256sum file"}, before: remove, maxSlowdown: 1.3})
	return errors.Join(err, remove())
}

package main

import (
	"errors"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/ruflo-engine/ruflo/cmd/internal/devserver"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/backend/backendtest"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/engine/local"
	"github.com/ruflo-engine/ruflo/store/blob"
	"github.com/ruflo-engine/ruflo/store/cluster"
)

func TestRecordsInWorkspace(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), ".ruflo")
	open := func() backend.Records {
		opened, err := local.Open(local.Config{Dir: dir})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = opened.Close() })
		return opened
	}
	_, readErr := open().ReadRecord(t.Context(), "a/b")
	_, listErr := open().ListRecords(t.Context(), "a/", "", 0)
	if err := errors.Join(readErr, listErr); err != nil || host.Exists(dir) {
		t.Fatalf("reading failed or created the workspace: %v", err)
	}
	backendtest.RunRecords(t, open)
}

func testClusterRecords(t *testing.T, location string) {
	backendtest.RunRecords(t, func() backend.Records {
		storage, err := blob.Open(location, "default")
		if err != nil {
			t.Fatal(err)
		}
		return cluster.Archive{Store: storage}.Records()
	})
}

func TestRecordsInSharedDirectory(t *testing.T) {
	t.Parallel()
	testClusterRecords(t, t.TempDir())
}

func TestRecordsInS3(t *testing.T) {
	skipIfShort(t)
	server, err := devserver.S3(t.TempDir())
	if errors.Is(err, exec.ErrNotFound) {
		skipOutsideCI(t, err)
	} else if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Kill)
	t.Setenv("AWS_ENDPOINT_URL", "http://"+server.Address)
	t.Setenv("AWS_ACCESS_KEY_ID", devserver.AccessKey)
	t.Setenv("AWS_SECRET_ACCESS_KEY", devserver.SecretKey)
	testClusterRecords(t, "s3://"+devserver.Bucket+"/records")
}

package main

import (
	"errors"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/ruflo-engine/ruflo/cmd/internal/devserver"
)

// TestS3 runs each testdata/s3/NAME.txtar against one SeaweedFS server, with
// AWS's variables set for it. $PREFIX is an s3:// URL that only that script uses.
func TestS3(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	server, err := devserver.S3(t.TempDir())
	if errors.Is(err, exec.ErrNotFound) {
		skipOutsideCI(t, err)
	} else if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Kill)
	params := newScriptParams("testdata/s3")
	setup := params.Setup
	params.Setup = func(env *testscript.Env) error {
		env.Setenv("PREFIX", "s3://"+devserver.Bucket+"/"+filepath.Base(env.WorkDir))
		env.Setenv("AWS_ENDPOINT_URL", "http://"+server.Address)
		env.Setenv("AWS_ACCESS_KEY_ID", devserver.AccessKey)
		env.Setenv("AWS_SECRET_ACCESS_KEY", devserver.SecretKey)
		return setup(env)
	}
	testscript.Run(t, params)
}

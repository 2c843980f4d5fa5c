package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/ruflo-engine/ruflo/cmd/internal/devserver"
)

var s3Megabytes = flag.Int64("s3-mb", 1000, "the size of the object in the s3 suite, in MB")

// benchS3 times one upload and one download against SeaweedFS on loopback.
func benchS3(b *bench) error {
	const objectPath = devserver.Bucket + "/object"
	dir, err := b.createWorkloadDir(map[string]string{
		"put.star":    fmt.Sprintf("step(\"put\", s3.put(%q, \"source\"))\n", "s3://"+objectPath),
		"get.star":    fmt.Sprintf("step(\"get\", s3.get(%q, save_as = \"copy\"))\n", "s3://"+objectPath),
		"warmup.star": fmt.Sprintf("step(\"put\", s3.put(%q, content = \"x\" * 1000000))\n", "s3://"+objectPath+"-warmup"),
		"rclone.conf": "",
	})
	if err == nil {
		err = writeRandomFile(filepath.Join(dir, "source"), *s3Megabytes*1_000_000)
	}
	if err != nil {
		return err
	}
	service := &s3Service{dir: filepath.Join(dir, "server")}
	defer service.stop()
	if err := service.restart(); errors.Is(err, exec.ErrNotFound) {
		fmt.Println("\nS3: weed is not on PATH")
		return nil
	} else if err != nil {
		return err
	}
	rclone := func(source, destination string) []string {
		return []string{"rclone", "--config", "rclone.conf", "copyto", source, destination}
	}
	// Each upload uses an empty server, because SeaweedFS frees the space of a replaced object asynchronously. The
	// first uploads wait for volume allocation, so an untimed upload runs first.
	prepareUpload := func() error {
		if err := service.restart(); err != nil {
			return err
		}
		return runUntimed(dir, b.ruflo, "run", "warmup.star")
	}
	err = b.compareCandidates(fmt.Sprintf("S3 upload of %d MB", *s3Megabytes), dir,
		candidate{name: "ruflo", command: []string{b.ruflo, "run", "put.star"}, before: prepareUpload, maxMegabytes: 100},
		candidate{name: "rclone", command: rclone("source", ":s3:"+objectPath), before: prepareUpload, maxSlowdown: 1.2})
	if err != nil {
		return err
	}
	removeCopy := func() error { return os.RemoveAll(filepath.Join(dir, "copy")) }
	err = b.compareCandidates(fmt.Sprintf("S3 download of %d MB", *s3Megabytes), dir,
		candidate{name: "ruflo", command: []string{b.ruflo, "run", "get.star"}, before: removeCopy, maxMegabytes: 100},
		candidate{name: "rclone", command: rclone(":s3:"+objectPath, "copy"), before: removeCopy},
		// ruflo syncs a download and rclone does not, so a slow disk limits only ruflo.
		candidate{name: "rclone and sync", command: []string{"sh", "-c", strings.Join(rclone(":s3:"+objectPath, "copy"), " ") + " && sync copy"}, before: removeCopy, maxSlowdown: 1.2})
	return errors.Join(err, removeCopy(), os.Remove(filepath.Join(dir, "source")))
}

func writeRandomFile(path string, size int64) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = io.CopyN(file, rand.NewChaCha8([32]byte{}), size)
	return errors.Join(err, file.Sync(), file.Close())
}

type s3Service struct {
	dir    string
	server *devserver.Server
}

func (s *s3Service) stop() {
	if s.server != nil {
		s.server.Kill()
	}
	s.server = nil
	_ = os.RemoveAll(s.dir) // restart reports a directory that remains
}

// restart replaces the server with an empty one, and sets the candidates' environment variables to its address.
func (s *s3Service) restart() error {
	s.stop()
	if err := os.Mkdir(s.dir, 0o700); err != nil {
		return err
	}
	server, err := devserver.S3(s.dir, "-master.volumeSizeLimitMB=4000") // a full volume would stall the upload
	if err != nil {
		return err
	}
	s.server = server
	for name, value := range map[string]string{
		"AWS_ENDPOINT_URL_S3": "http://" + server.Address, "AWS_REGION": "us-east-1", "AWS_SESSION_TOKEN": "",
		"AWS_ACCESS_KEY_ID": devserver.AccessKey, "AWS_SECRET_ACCESS_KEY": devserver.SecretKey, "AWS_EC2_METADATA_DISABLED": "true",
		"RCLONE_S3_PROVIDER": "SeaweedFS", "RCLONE_S3_ENDPOINT": "http://" + server.Address, "RCLONE_S3_NO_CHECK_BUCKET": "true",
		"RCLONE_S3_ACCESS_KEY_ID": devserver.AccessKey, "RCLONE_S3_SECRET_ACCESS_KEY": devserver.SecretKey,
	} {
		err = errors.Join(err, os.Setenv(name, value))
	}
	return err
}

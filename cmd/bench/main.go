// Command bench times ruflo and its peers and prints the ratios.
//
// Each suite generates the same workloads for ruflo and for every peer on PATH. The programs alternate in each round,
// so that machine noise affects them equally, and their medians are compared.
//
//	go run ./cmd/bench [-rounds N] [-ruflo BINARY] [SUITE...]
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

type suite struct {
	name string
	run  func(*bench) error
}

var suites = []suite{
	{"size", benchBinarySize},
	{"processes", benchProcesses},
	{"http", benchHTTP},
	{"functions", benchFunctions},
	{"loop", benchLoop},
	{"json-items", benchJSONItems},
	{"json-filter", benchJSONFilter},
	{"tests", benchTests},
	{"cache", benchCache},
	{"files", benchFiles},
	{"replay", benchReplay},
	{"pools", benchPools},
	{"download", benchDownload},
	{"s3", benchS3},
	{"sqlite", benchSQLite},
	{"postgres", benchPostgres},
	{"cluster", benchCluster},
	{"api", benchAPI},
	{"runs-page", benchRunsPage},
	{"idle", benchIdle},
	{"queue", benchQueue},
	{"waiting", benchWaiting},
	{"ui", benchUI},
	{"log-search", benchLogSearch},
	{"show", benchShow},
	{"million", benchMillion},
	{"retention", benchRetention},
	{"resumes", benchResumes},
	{"growth", benchGrowth},
	{"calls", benchCalls},
}

type bench struct {
	// ruflo is the path of the binary under test.
	ruflo string
	// checkout is the root of the source tree, and scratch a temporary directory for workloads.
	checkout, scratch string
	rounds            int
	met, missed       int
}

func main() {
	if len(os.Args) > 1 && os.Args[1] == timerArgument {
		os.Exit(runTimer(os.Args[2:]))
	}
	if len(os.Args) > 1 && os.Args[1] == plainArgument {
		os.Exit(runPlainClient(os.Args[2:]))
	}
	b := &bench{}
	flag.IntVar(&b.rounds, "rounds", 5, "number of runs per program")
	flag.StringVar(&b.ruflo, "ruflo", "", "the binary to time (default: build this checkout)")
	flag.Parse()
	if err := b.runSuites(flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (b *bench) runSuites(selected []string) error {
	var names []string
	for _, suite := range suites {
		names = append(names, suite.name)
	}
	for _, name := range selected {
		if !slices.Contains(names, name) {
			return fmt.Errorf("unknown suite %q; valid suites: %s", name, strings.Join(names, ", "))
		}
	}
	// Use the cache directory, because /tmp may be a tmpfs, on which fsync has no cost.
	cache, err := os.UserCacheDir()
	if err == nil {
		b.scratch, err = os.MkdirTemp(cache, "ruflo-bench-")
	}
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(b.scratch) }()
	if err := b.prepareBinary(); err != nil {
		return err
	}
	fmt.Printf("%s/%s, %d cores, medians of %d rounds\n", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), b.rounds)
	for _, suite := range suites {
		if len(selected) == 0 || slices.Contains(selected, suite.name) {
			if failure := suite.run(b); failure != nil {
				err = errors.Join(err, fmt.Errorf("%s: %w", suite.name, failure))
			}
		}
	}
	fmt.Printf("\ntargets: %d met, %d missed\n", b.met, b.missed)
	return err
}

func (b *bench) prepareBinary() (err error) {
	root, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}").Output()
	if err != nil {
		return fmt.Errorf("run this from ruflo's checkout: %w", err)
	}
	b.checkout = strings.TrimSpace(string(root))
	if b.ruflo != "" {
		b.ruflo, err = filepath.Abs(b.ruflo)
		return err
	}
	built, err := b.buildBinary("cmd/ruflo")
	if err != nil {
		return err
	}
	// Copy the binary, as unpacking a release does: Linux maps the linker's output in larger chunks, which adds about 7 MB of resident size.
	b.ruflo = built + "-installed"
	return exec.Command("cp", built, b.ruflo).Run()
}

// releaseTags are the build tags of .ci/release.
const releaseTags = "urfave_cli_no_docs,grpcnotrace"

// buildBinary compiles the program in packageDir as .ci/release does, and returns its path.
func (b *bench) buildBinary(packageDir string) (string, error) {
	binary := filepath.Join(b.scratch, filepath.Base(packageDir))
	build := exec.Command("go", "build", "-trimpath", "-tags", releaseTags, "-ldflags=-s -w", "-o", binary, ".")
	build.Dir, build.Env = filepath.Join(b.checkout, packageDir), append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building %s: %w\n%s", packageDir, err, output)
	}
	return binary, nil
}

// createWorkloadDir creates a directory with files, which maps names to contents.
func (b *bench) createWorkloadDir(files map[string]string) (string, error) {
	dir, err := os.MkdirTemp(b.scratch, "workload-")
	for name, content := range files {
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644)
		}
	}
	return dir, err
}

package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

func benchFiles(b *bench) error {
	return errors.Join(b.compareFileSteps(), b.compareLargeInput(), b.compareSharedDir())
}

// warmUp runs each command twice. The second run hashes the outputs that were too recent to trust when they were written.
func warmUp(dir string, commands ...[]string) (err error) {
	for i := 0; i < 2*len(commands) && err == nil; i++ {
		time.Sleep(100 * time.Millisecond)
		err = runUntimed(dir, commands[i/2]...)
	}
	return err
}

func (b *bench) compareFileSteps() error {
	const stepCount = 5000
	files := map[string]string{"flow.star": fmt.Sprintf(`
for i in range(%d):
    source, target = "%%d.txt" %% i, "ruflo/%%d.txt" %% i
    step("s%%d" %% i, shell(["cp", source, target]), inputs = source, outputs = target, cache = True)
`, stepCount)}
	var rules strings.Builder
	for i := range stepCount {
		files[strconv.Itoa(i)+".txt"] = strings.Repeat(fmt.Sprintf("line of file %d\n", i), 200)
		fmt.Fprintf(&rules, "build ninja/%d.txt: copy %[1]d.txt\n", i)
	}
	files["build.ninja"] = "rule copy\n  command = cp $in $out\n" + rules.String()
	dir, err := b.createWorkloadDir(files)
	if err != nil {
		return err
	}
	ruflo, ninja := candidate{name: "ruflo", command: []string{b.ruflo, "run"}}, candidate{name: "ninja", command: []string{"ninja"}, maxSlowdown: 5}
	_ = warmUp(dir, ninja.command) // compareCandidates reports that ninja is missing or fails
	if err := warmUp(dir, ruflo.command); err != nil {
		return err
	}
	return b.compareCandidates("rerun of 5,000 cached file steps", dir, ruflo, ninja)
}

func (b *bench) compareLargeInput() error {
	dir, err := b.createWorkloadDir(map[string]string{
		"large.star": `step("count", shell("wc -c < large.bin > count.txt"), inputs = "large.bin", outputs = "count.txt", cache = True)`,
		"one.star":   `step("s", shell("/bin/true"))`,
	})
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(filepath.Join(dir, "large.bin")) }()
	large, oneStep := []string{b.ruflo, "run", "large.star"}, []string{b.ruflo, "run", "one.star"}
	if err := runUntimed(dir, "sh", "-c", "yes | head -c 1000000000 > large.bin && sync"); err != nil {
		return err
	}
	if err := warmUp(dir, large, oneStep); err != nil {
		return err
	}
	return b.compareCandidates("rerun of a cached step with an input of 1 GB", dir,
		candidate{name: "ruflo", command: large}, candidate{name: "a one-step run", command: oneStep, maxSlowdown: 1.5})
}

func (b *bench) compareSharedDir() error {
	const flow = `
count = %d
split = step("split", shell('for i in $(seq %%d); do echo $i > "$RUFLO_OUT/$i"; done' %% count), cache = True)
for i in range(1, count + 1):
    step("s%%d" %% i, shell(["cat", split.dir + "/%%d" %% i]), cache = True)
`
	dir, err := b.createWorkloadDir(map[string]string{"large.star": fmt.Sprintf(flow, 1000), "small.star": fmt.Sprintf(flow, 100)})
	if err != nil {
		return err
	}
	compare := func(title string, flags ...string) error {
		return b.compareCandidates(title+" of 1,000 cached steps that each read one file of a shared .dir", dir,
			candidate{name: "ruflo", command: append([]string{b.ruflo, "run", "large.star"}, flags...)},
			candidate{name: "a fan of 100", command: append([]string{b.ruflo, "run", "small.star"}, flags...), maxSlowdown: 12})
	}
	return errors.Join(compare("execution", "--no-cache"), compare("rerun"))
}

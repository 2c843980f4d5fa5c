package main

import "fmt"

func benchCache(b *bench) error {
	const flow = "[step(\"s%%d\" %% i, shell(\"/bin/true\"), cache = %s) for i in range(1000)]\n"
	dir, err := b.createWorkloadDir(map[string]string{"cached.star": fmt.Sprintf(flow, "True"), "plain.star": fmt.Sprintf(flow, "False")})
	if err != nil {
		return err
	}
	cached := []string{b.ruflo, "run", "cached.star", "--parallel", "2"}
	if _, err := measureCommand(dir, cached); err != nil {
		return err
	}
	return b.compareCandidates("rerun of 1,000 cached steps", dir,
		candidate{name: "ruflo", command: cached},
		candidate{name: "ruflo with no cache", command: []string{b.ruflo, "run", "plain.star", "--parallel", "2"}, minSpeedup: 3})
}

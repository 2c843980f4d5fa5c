package main

import "fmt"

func benchPools(b *bench) error {
	const flow = "[step(\"s%%d\" %% i, shell(\"/bin/true\"), pool = %s) for i in range(1000)]\n"
	dir, err := b.createWorkloadDir(map[string]string{
		"project.star": `project(pools = {"wide": 100})`,
		"pooled.star":  fmt.Sprintf(flow, `"wide"`), "plain.star": fmt.Sprintf(flow, "None"),
	})
	if err != nil {
		return err
	}
	return b.compareCandidates("fan of 1,000 through an uncontended project pool", dir,
		candidate{name: "ruflo", command: []string{b.ruflo, "run", "pooled.star"}},
		candidate{name: "ruflo with no pool", command: []string{b.ruflo, "run", "plain.star"}, maxSlowdown: 1.2})
}

// Command ruflo runs durable workflows that are written in Starlark.
package main

import (
	"os"
	_ "time/tzdata" // schedules need time zone data, which some machines lack

	"github.com/ruflo-engine/ruflo/cmd/internal/cli"
	_ "github.com/ruflo-engine/ruflo/cmd/internal/gctuning"
)

func main() {
	if status, isInit := runAsInit(); isInit {
		os.Exit(status)
	}
	os.Exit(cli.Main(os.Args[1:]))
}

// Command dbos is the benchmark's peer for function steps: a chain of steps in
// DBOS on SQLite. It is a separate module, so that ruflo does not depend on DBOS.
//
//	dbos DIRECTORY STEPS
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
	_ "github.com/dbos-inc/dbos-transact-golang/dbos/driver/sqlite"
)

func runChain(ctx dbos.Context, steps int) (value int, err error) {
	for i := 0; i < steps && err == nil; i++ {
		value, err = dbos.RunAsStep(ctx, func(context.Context) (int, error) { return value + 1, nil })
	}
	return value, err
}

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: dbos DIRECTORY STEPS")
	}
	steps, err := strconv.Atoi(os.Args[2])
	if err == nil {
		err = runBenchmark(os.Args[1], steps)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func runBenchmark(dir string, steps int) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	ctx, err := dbos.NewContext(context.Background(), dbos.Config{AppName: "bench", DatabaseURL: "sqlite:" + filepath.Join(dir, "dbos.db")})
	if err != nil {
		return err
	}
	dbos.RegisterWorkflow(ctx, runChain)
	if err := dbos.Launch(ctx); err != nil {
		return err
	}
	handle, err := dbos.RunWorkflow(ctx, runChain, steps)
	if err != nil {
		return err
	}
	if value, err := handle.GetResult(); err != nil {
		return err
	} else if value != steps {
		return fmt.Errorf("the chain returned %d, expected %d", value, steps)
	}
	return dbos.Shutdown(ctx, 5*time.Second)
}

package cli

import "github.com/urfave/cli/v2"

func newPoolsCommand() *command {
	return &command{
		name: "pools", summary: "List the project's pools, with their holders and waiters",
		details: "The pools are those of the nearest project.star. Waiters are listed in the order\nin which they are served.",
		flags:   []cli.Flag{jsonFlag()},
		run:     listPools,
	}
}

func listPools(c *commandContext) error {
	service, err := c.openService("")
	if err != nil {
		return err
	}
	pools, err := service.ListPools(c.ctx, c.cwd)
	switch {
	case err != nil:
		return err
	case c.Bool("json"):
		return c.printJSON(pools)
	case len(pools) == 0:
		printNotice(`There are no pools; declare them in project.star, as in project(pools = {"db": 3}).`)
	default:
		c.stdout.PrintPools(pools)
	}
	return nil
}

package cli

import (
	"errors"
	"fmt"
	"os"
	"os/user"

	"github.com/urfave/cli/v2"

	"github.com/ruflo-engine/ruflo/cmd/internal/view"
	"github.com/ruflo-engine/ruflo/engine/access"
)

// getOSUserName returns the actor of every command.
func getOSUserName() string {
	if current, err := user.Current(); err == nil && current.Username != "" {
		return current.Username
	}
	return fmt.Sprint("uid:", os.Getuid())
}

func newUserCommand() *command {
	flags := []cli.Flag{jsonFlag()}
	return &command{
		name: "user", summary: "Manage the users of ruflo serve",
		details: "Users belong to the workspace or cluster. A change applies to a running server at once.",
		subcommands: []*command{
			{
				name: "add", operands: []string{"NAME"}, summary: "Add a user, and print its token once",
				details: "A viewer reads. An operator also starts, signals, cancels, resumes and pauses.\nAn admin also manages users and state.",
				flags:   []cli.Flag{&cli.StringFlag{Name: "role", Usage: "the user's `ROLE`: viewer, operator or admin"}, jsonFlag()},
				run:     withDirectory(addUser),
			},
			{name: "list", summary: "List the users", flags: flags, run: withDirectory(listUsers)},
			{name: "remove", operands: []string{"NAME"}, summary: "Revoke a user's token, and end its sessions", flags: flags, run: withDirectory(removeUser)},
		},
	}
}

func withDirectory(run func(*commandContext, access.Directory) error) func(*commandContext) error {
	return func(c *commandContext) error {
		service, err := c.openService("")
		if err != nil {
			return err
		}
		return run(c, access.Directory{Service: service})
	}
}

func addUser(c *commandContext, directory access.Directory) error {
	if !c.IsSet("role") {
		return errors.New("--role is required: viewer, operator or admin")
	}
	added, token, err := directory.AddUser(c.ctx, c.Args().First(), access.Role(c.String("role")))
	if err != nil {
		return err
	}
	if c.Bool("json") {
		return c.printJSON(view.NewUser{User: added, Token: token})
	}
	printNotice(fmt.Sprintf("Added %s as %s in %s. The token is shown only once:", added.Name, added.Role, c.formatWorkspaceName()))
	c.stdout.Printf("%s", token)
	return nil
}

func listUsers(c *commandContext, directory access.Directory) error {
	users, err := directory.ListUsers(c.ctx)
	switch {
	case err != nil:
		return err
	case c.Bool("json"):
		return c.printJSON(users)
	case len(users) == 0:
		printNotice(fmt.Sprintf(`There are no users in %s; "ruflo user add" adds one.`, c.formatWorkspaceName()))
	default:
		c.stdout.PrintUsers(users)
	}
	return nil
}

func removeUser(c *commandContext, directory access.Directory) error {
	name := c.Args().First()
	if err := directory.RemoveUser(c.ctx, name); err != nil {
		return err
	}
	if c.Bool("json") {
		return c.printJSON(map[string]string{"name": name})
	}
	c.stdout.Printf("Removed %s, and ended its sessions.", name)
	return nil
}

// Package email implements email().
//
//   - email.go declares it.
//   - address.go parses the addresses.
//   - message.go builds the MIME message.
//   - server.go parses the SMTP URL and connects.
//   - send.go runs the SMTP transaction and classifies its errors.
package email

import (
	"context"
	"fmt"

	"github.com/ruflo-engine/ruflo/builtins/internal/upload"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/value"
)

var Action = &action.Definition{
	Name: "email",
	Doc:  "Sends one plain-text e-mail through an SMTP server, with verified TLS.",
	Params: []action.Param{
		{Name: "to", Type: action.String | action.List, Required: true, Doc: `An address such as "Ops <ops@example.com>", or a list of them.`},
		{Name: "subject", Type: action.String, Required: true, Doc: "The subject. Line breaks become spaces."},
		{Name: "body", Type: action.String, Doc: "The message, as plain text."},
		{Name: "attachments", Type: action.String | action.List | action.Dict, Read: true, Exported: true,
			Doc: "A path, a list of paths, or a dict from file name to path. At most 64 MB in total."},
		{Name: "sender", Type: action.String, Doc: "The From address; by default the from option of url, or else its user name."},
		{Name: "cc", Type: action.String | action.List, Doc: "Further recipients, as for to."},
		{Name: "bcc", Type: action.String | action.List, Doc: "Recipients that are omitted from the headers."},
		{Name: "reply_to", Type: action.String | action.List, Doc: "The addresses for replies."},
		{Name: "url", Type: action.String, Default: value.Secret{Name: "SMTP_URL"},
			Doc: "smtp://user:password@host:587 for STARTTLS, or smtps://user:password@host:465 for implicit TLS."},
	},
	Fields:      []action.Field{{Name: "message_id", Default: value.String("<simulated@ruflo.invalid>"), Doc: "The Message-ID header, which is the same for every attempt."}},
	Check:       checkArguments,
	CheckResult: checkMockArguments,
	Run:         run,
}

// checkArguments validates the arguments that contain no reference.
func checkArguments(args action.Args) error {
	if !value.HasReference(args.Get("url")) {
		if _, err := parseServerURL(args.String("url")); err != nil {
			return err
		}
	}
	return checkMessage(args)
}

// checkMockArguments validates the arguments in a simulation. It skips url, because a simulated secret is not a URL.
func checkMockArguments(args, _ action.Args) error {
	if err := checkMessage(args); err != nil {
		return action.Permanent(err)
	}
	return nil
}

func checkMessage(args action.Args) error {
	if _, err := parseAddressArguments(args); err != nil || !args.Has("attachments") {
		return err
	}
	_, err := upload.Parse("attachments", args.Get("attachments"))
	return err
}

func run(ctx context.Context, attempt *action.Attempt) (value.Dict, error) {
	server, err := parseServerURL(attempt.Args.String("url"))
	if err != nil {
		return nil, action.Permanent(err)
	}
	attempt.AddSecret(server.password)
	message, err := buildMessage(attempt, server.defaultSender)
	if err != nil {
		return nil, err
	}
	if err := server.sendMessage(ctx, attempt, message); err != nil {
		return nil, classifyError(fmt.Errorf("SMTP server %s: %w", server.getAddress(), err))
	}
	return value.Dict{{Key: "message_id", Value: value.String(message.GetMessageID())}}, nil
}

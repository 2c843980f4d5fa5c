package email

import (
	"errors"
	"fmt"
	netmail "net/mail"
	"strings"
	"unicode"

	"github.com/wneessen/go-mail"
	"golang.org/x/net/idna"

	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/value"
)

var addressArguments = []struct {
	name        string
	header      mail.AddrHeader
	isRecipient bool
}{
	{"to", mail.HeaderTo, true},
	{"cc", mail.HeaderCc, true},
	{"bcc", mail.HeaderBcc, true},
	{"reply_to", mail.HeaderReplyTo, false},
	{"sender", mail.HeaderFrom, false},
}

// parseAddressArguments returns the addresses by header. It skips references.
func parseAddressArguments(args action.Args) (map[mail.AddrHeader][]*netmail.Address, error) {
	addresses, hasRecipient := map[mail.AddrHeader][]*netmail.Address{}, false
	for _, argument := range addressArguments {
		items, isList := args.Get(argument.name).(value.List)
		if !isList && args.Has(argument.name) {
			items = value.List{args.Get(argument.name)}
		}
		hasRecipient = hasRecipient || argument.isRecipient && len(items) > 0
		for _, item := range items {
			if !action.String.Accepts(item) {
				return nil, fmt.Errorf("%s must contain addresses, not a value of type %s", argument.name, item.Type())
			}
			if text, isString := item.(value.String); isString {
				address, err := parseAddress(string(text))
				if err != nil {
					return nil, fmt.Errorf("%s: %w", argument.name, err)
				}
				addresses[argument.header] = append(addresses[argument.header], address)
			}
		}
	}
	if !hasRecipient {
		return nil, errors.New("the message has no recipient: to, cc and bcc are empty")
	}
	return addresses, nil
}

// parseAddress accepts exactly one address, so that data in a display name cannot add a recipient.
func parseAddress(text string) (*netmail.Address, error) {
	if text = strings.TrimSpace(text); strings.ContainsFunc(text, unicode.IsControl) {
		return nil, fmt.Errorf("the address %q contains a line break or another control character", text)
	}
	address, err := netmail.ParseAddress(text)
	if err != nil && strings.ContainsAny(text, ",;") {
		return nil, fmt.Errorf("%q is not one address; use a list for several, and double quotes around a name with a comma", text)
	} else if err != nil {
		return nil, fmt.Errorf("%q is not an e-mail address: %s", text, strings.TrimPrefix(err.Error(), "mail: "))
	}
	localPart, domain, _ := strings.CutLast(address.Address, "@")
	if !isASCII(domain) {
		if domain, err = idna.Lookup.ToASCII(domain); err != nil {
			return nil, fmt.Errorf("the domain of %q is invalid: %w", text, err)
		}
	}
	address.Address = localPart + "@" + domain
	return address, nil
}

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII })
}

package email

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	netmail "net/mail"
	"os"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/wneessen/go-mail"

	"github.com/ruflo-engine/ruflo/builtins/internal/upload"
	"github.com/ruflo-engine/ruflo/engine/action"
)

const (
	// maxAttachmentBytes bounds memory use, because the message is encoded in memory.
	maxAttachmentBytes = 64 << 20
	// maxSubjectWordLength is the longest word that fits on the header's first line.
	maxSubjectWordLength = 60
	// encodedWordBytes is the text in one RFC 2047 word of maxSubjectWordLength.
	encodedWordBytes = 36
)

func buildMessage(attempt *action.Attempt, defaultSender *netmail.Address) (*mail.Msg, error) {
	addresses, err := parseAddressArguments(attempt.Args)
	if err != nil {
		return nil, action.Permanent(err)
	}
	if addresses[mail.HeaderFrom] == nil {
		if defaultSender == nil {
			return nil, action.Permanent(errors.New("the message has no sender; set sender=, or add ?from=ADDRESS to the SMTP URL"))
		}
		addresses[mail.HeaderFrom] = []*netmail.Address{defaultSender}
	}
	message := mail.NewMsg(mail.WithNoDefaultUserAgent())
	for header, list := range addresses {
		message.SetAddrHeaderFromMailAddress(header, list...)
	}
	// Mail systems use the Message-ID to discard the duplicate that a retry can cause.
	_, senderDomain, _ := strings.CutLast(addresses[mail.HeaderFrom][0].Address, "@")
	message.SetMessageIDWithValue(attempt.Key + "@" + senderDomain)
	message.Subject(encodeSubject(attempt.Args.String("subject")))
	message.SetBodyString(mail.TypeTextPlain, strings.ToValidUTF8(attempt.Args.String("body"), "\uFFFD"))
	if !attempt.Args.Has("attachments") {
		return message, nil
	}
	return message, attachFiles(attempt, message)
}

func attachFiles(attempt *action.Attempt, message *mail.Msg) error {
	files, err := upload.Stat(attempt, "attachments", attempt.Args.Get("attachments"))
	if err != nil {
		return err
	}
	var totalBytes int64
	for _, file := range files {
		if totalBytes += file.Size; totalBytes > maxAttachmentBytes {
			return action.Permanent(fmt.Errorf("with %s the attachments exceed the limit of %d MB", file.Path, maxAttachmentBytes>>20))
		}
		content, err := os.ReadFile(file.Path)
		if err != nil {
			return fmt.Errorf("cannot read attachments %s: %w", file.Path, errors.Unwrap(err))
		}
		message.AttachReadSeeker(file.Name, bytes.NewReader(content))
	}
	return nil
}

// encodeSubject returns a header value that mail clients display as subject, on
// one line. mime.WordEncoder is not enough: it leaves all ASCII text unencoded,
// including text that looks like an encoded word or is too long to fold.
func encodeSubject(subject string) string {
	subject = strings.Join(strings.FieldsFunc(strings.ToValidUTF8(subject, "\uFFFD"), unicode.IsControl), " ")
	isUnfoldable := func(word string) bool { return word == "" || len(word) > maxSubjectWordLength }
	if isASCII(subject) && !strings.Contains(subject, "=?") && !slices.ContainsFunc(strings.Split(subject, " "), isUnfoldable) {
		return subject
	}
	var words []string
	for subject != "" {
		end := min(len(subject), encodedWordBytes)
		for end < len(subject) && !utf8.RuneStart(subject[end]) {
			end--
		}
		words = append(words, "=?UTF-8?b?"+base64.StdEncoding.EncodeToString([]byte(subject[:end]))+"?=")
		subject = subject[end:]
	}
	return strings.Join(words, " ")
}

package email

import (
	"context"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ruflo-engine/ruflo/builtins/email/smtptest"
	"github.com/ruflo-engine/ruflo/builtins/internal/actiontest"
	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/value"
)

type args = actiontest.Args

type fixture struct {
	*actiontest.Run
	server *smtptest.Server
}

func newFixture(t *testing.T, mode smtptest.Mode, disabledAuthMechanisms ...string) fixture {
	return fixture{actiontest.New(t, Action), smtptest.Start(t, mode, disabledAuthMechanisms...)}
}

func (f fixture) withDefaults(overrides args) args {
	call := args{"url": f.server.URL, "to": "ops@example.com", "subject": "Report"}
	maps.Copy(call, overrides)
	return call
}

func (f fixture) sendMessage(overrides args) smtptest.Message {
	f.ExpectSuccess(f.withDefaults(overrides))
	messages := f.server.ReadMessages()
	return messages[len(messages)-1]
}

func TestMessageArrivesIntact(t *testing.T) {
	f := newFixture(t, smtptest.StartTLS)
	table, binary := "a,b\nü,2\r\n", strings.Repeat("\x00\xff\r\n.\r\n", 40_000)
	f.WriteFile("out/table.csv", table, 0o644)
	f.WriteFile("blob", binary, 0o644)
	body := "Grüße\n.\n. QUIT\ntrailing space \n" + strings.Repeat("x", 3000) + "\n"
	message := f.sendMessage(args{
		"to": []string{`"Müller, Jo" <jo@example.com>`, "ops@bücher.example"}, "cc": "cc@example.com", "bcc": "audit@example.com",
		"reply_to": "help@example.com", "body": body, "attachments": []string{"out/table.csv", "blob"},
	})
	message.Body = strings.ReplaceAll(message.Body, "\r\n", "\n")
	for _, name := range []string{"date", "content-type", "mime-version"} {
		delete(message.Headers, name)
	}
	expected := smtptest.Message{
		Sender:     smtptest.User,
		Recipients: []string{"jo@example.com", "ops@xn--bcher-kva.example", "cc@example.com", "audit@example.com"},
		Headers: map[string]string{
			"from": smtptest.User, "to": `"Müller, Jo" <jo@example.com>, ops@xn--bcher-kva.example`, "cc": "cc@example.com",
			"reply-to": "help@example.com", "subject": "Report", "message-id": "<" + actiontest.Key + "@example.com>",
		},
		Body:        body,
		Attachments: []smtptest.Attachment{{Name: "table.csv", Content: []byte(table)}, {Name: "blob", Content: []byte(binary)}},
	}
	if !reflect.DeepEqual(message, expected) {
		t.Errorf("received %.200q\nexpected %.200q", message, expected)
	}
}

func TestTextStaysTextInHeaders(t *testing.T) {
	f := newFixture(t, smtptest.StartTLS)
	f.WriteFile("data", "1", 0o644)
	for _, subject := range []string{
		"", "Grüße 🎉 " + strings.Repeat("日本", 100), "=?utf-8?q?not_encoded?=", " two  spaces ",
		strings.Repeat("x", 2000), strings.Repeat("word ", 400) + "end",
	} {
		if got := f.sendMessage(args{"subject": subject}).Headers["subject"]; got != subject {
			t.Errorf("the subject %q arrived as %q", subject, got)
		}
	}
	message := f.sendMessage(args{"subject": "a\r\nBcc: other@example.com\n\xc3", "attachments": args{"ü\"\r\nBcc: x.csv": "data"}})
	if message.Headers["subject"] != "a Bcc: other@example.com \uFFFD" || message.Headers["bcc"] != "" ||
		!slices.Equal(message.Recipients, []string{"ops@example.com"}) || message.Attachments[0].Name != "ü___Bcc_ x.csv" {
		t.Errorf("received %q", message)
	}
}

func TestInvalidArgumentsSendNothing(t *testing.T) {
	f := newFixture(t, smtptest.StartTLS)
	f.WriteFile("large", "", 0o644)
	f.RequireNoError(os.Truncate(f.Path("large"), maxAttachmentBytes+1))
	for expected, overrides := range map[string]args{
		"control character":       {"to": "ops@example.com\r\nBcc: other@example.com"},
		"is not one address":      {"to": "other@example.com, Jo <jo@example.com>"},
		`cc: "ops" is not`:        {"cc": "ops"},
		"no recipient":            {"to": []string{}},
		"of type None":            {"to": value.List{value.None{}}},
		"cannot read attachments": {"attachments": "missing.csv"},
		"is not a regular file":   {"attachments": "."},
		"limit of 64 MB":          {"attachments": "large"},
		"has no sender":           {"url": "smtp://" + f.server.Address},
	} {
		f.ExpectFailure(f.withDefaults(overrides), expected)
	}
	if messages := f.server.ReadMessages(); len(messages) > 0 {
		t.Errorf("the server received %q", messages)
	}
}

func TestTLSIsRequiredAndVerified(t *testing.T) {
	plain := newFixture(t, smtptest.Plain)
	plain.ExpectFailure(plain.withDefaults(args{"url": strings.Replace(plain.server.URL, "tls=off&", "", 1)}), "does not offer STARTTLS")
	plain.ExpectFailure(plain.withDefaults(args{"url": "smtps://" + plain.server.Address, "sender": smtptest.User}), "use smtp://")
	if sender := plain.sendMessage(args{"sender": "Cron <cron@example.com>"}).Sender; sender != "cron@example.com" {
		t.Errorf("the sender is %q", sender)
	}
	for _, f := range []fixture{newFixture(t, smtptest.StartTLS, "PLAIN"), newFixture(t, smtptest.ImplicitTLS)} {
		systemRoots, _, _ := strings.Cut(f.server.URL, "?")
		for url, expected := range map[string]string{
			systemRoots: "certificate",
			strings.Replace(f.server.URL, "127.0.0.1", "localhost", 1): "certificate",
			strings.Replace(f.server.URL, "4f9a2c", "4f9a2d", 1):       "535",
		} {
			if result := f.ExpectFailure(f.withDefaults(args{"url": url}), expected); !result.Permanent || strings.Contains(result.Error, "4f9a2") {
				t.Errorf("permanent = %v for %q", result.Permanent, result.Error)
			}
		}
		if f.sendMessage(nil); len(f.server.ReadMessages()) != 1 {
			t.Errorf("the server received %q", f.server.ReadMessages())
		}
	}
}

func TestServerFailures(t *testing.T) {
	f := newFixture(t, smtptest.StartTLS)
	for _, c := range []struct {
		to           []string
		expected     string
		permanent    bool
		messageCount int
	}{
		{[]string{"ops@example.com", "unknown@example.com"}, "recipient <unknown@example.com>: 550", true, 0},
		{[]string{"ops@example.com", "busy@example.com"}, "451", false, 0},
		{[]string{"spam@example.com"}, "rejected: 554", true, 0},
		{[]string{"disconnect@example.com"}, "may have been delivered", false, 1},
	} {
		result := f.ExpectFailure(f.withDefaults(args{"to": c.to}), c.expected)
		if count := len(f.server.ReadMessages()); result.Permanent != c.permanent || count != c.messageCount {
			t.Errorf("%v: permanent = %v with %d messages", c.to, result.Permanent, count)
		}
	}
}

func TestCancellationInterruptsStalledServer(t *testing.T) {
	f := newFixture(t, smtptest.StartTLS)
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		for ctx.Err() == nil && len(f.server.ReadMessages()) == 0 {
			time.Sleep(10 * time.Millisecond)
		}
		cancel()
	}()
	if result := f.ExecuteContext(ctx, f.withDefaults(args{"to": "stall@example.com"})); result.Kind != engine.OutcomeStopped {
		t.Errorf("the outcome is %s: %s", result.Kind, result.Error)
	}
}

func TestParseServerURL(t *testing.T) {
	s, err := parseServerURL(" smtps://me@example.com:a%2Fb@mail.example.com/?from=a+b@example.com\n")
	if err != nil || s.getAddress() != "mail.example.com:465" || s.user != "me@example.com" || s.password != "a/b" ||
		s.defaultSender.Address != "a+b@example.com" {
		t.Errorf("parsed %+v, %v", s, err)
	}
	for _, text := range []string{
		"", "mail.example.com:587", "http://mail.example.com:80", "smtp://mail.example.com:99999", "smtp://mail.example.com?tls=maybe",
		"smtp://me:12/hunter2@mail.example.com", "smtp://me:12?hunter2@mail.example.com", "smtp://me:12#hunter2@mail.example.com",
		"smtp://me:hunter2@mail.example.com?tls=off", "smtps://mail.example.com?tls=off", "smtp://mail.example.com?from=nobody",
	} {
		if _, err := parseServerURL(text); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: the error is %v", text, err)
		}
	}
}

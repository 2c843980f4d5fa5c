package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ruflo-engine/ruflo/builtins/email/smtptest"
	"github.com/ruflo-engine/ruflo/cmd/internal/devserver"
)

// TestReportExample runs examples/report against real HTTP, S3 and SMTP servers.
func TestReportExample(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	mailServer := smtptest.Start(t, smtptest.StartTLS)
	s3Server, err := devserver.S3(t.TempDir())
	if errors.Is(err, exec.ErrNotFound) {
		skipOutsideCI(t, err)
	} else if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s3Server.Kill)
	p := copyExamples(t)
	api := httptest.NewServer(http.FileServer(http.Dir(filepath.Join(p.dir, "report/api"))))
	t.Cleanup(api.Close)

	command := exec.Command("ruflo", "run", "report/report.star", "-p", "api="+api.URL+"/orders-1.json", "-p", "destination=s3://"+devserver.Bucket+"/orders")
	command.Env = append(command.Environ(), "SMTP_URL="+mailServer.URL, "AWS_ENDPOINT_URL=http://"+s3Server.Address, "AWS_REGION=us-east-1",
		"AWS_ACCESS_KEY_ID="+devserver.AccessKey, "AWS_SECRET_ACCESS_KEY="+devserver.SecretKey)
	p.waitForExit(p.startCommand(command), 0)
	p.expectUnchangedReplay("report/report.star")

	const expected = "id,customer,postcode,amount\n" +
		"9007199254740993,\"Müller, Söhne & Co\",01067,1200.50\n" +
		"2,\"The \"\"Corner\"\" Shop\",00123,19.90\n" +
		"3,山田商店,,7.00\n"
	messages := mailServer.ReadMessages()
	if len(messages) != 1 || len(messages[0].Attachments) != 1 {
		t.Fatalf("expected one message with one attachment, received %q", messages)
	}
	message, attachment := messages[0], messages[0].Attachments[0]
	objectPath := devserver.Bucket + "/orders/" + attachment.Name
	if string(attachment.Content) != expected || message.Headers["subject"] != "Order report: 3 orders" ||
		!strings.Contains(message.Body, "s3://"+objectPath) || !slices.Equal(message.Recipients, []string{"sales@example.com"}) {
		t.Errorf("received %q", message)
	}
	// The development server allows anonymous requests, so this check does not depend on ruflo's S3 client.
	response, err := http.Get(fmt.Sprintf("http://%s/%s", s3Server.Address, objectPath))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	if uploaded, err := io.ReadAll(response.Body); err != nil || string(uploaded) != expected {
		t.Errorf("the object contains %q, expected %q: %v", uploaded, expected, err)
	}
}

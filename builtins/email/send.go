package email

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/textproto"
	"time"

	"github.com/wneessen/go-mail"
	"github.com/wneessen/go-mail/smtp"

	"github.com/ruflo-engine/ruflo/engine/action"
)

const quitTimeout = time.Second

// sendMessage submits message for all of its recipients or for none, so that a
// retry sends no recipient a second copy.
func (s *server) sendMessage(ctx context.Context, attempt *action.Attempt, message *mail.Msg) error {
	ctx, closeConnection := context.WithCancel(ctx)
	defer closeConnection()
	session, err := s.connect(ctx, attempt)
	if err != nil {
		return err
	}
	if err := sendEnvelope(session, message); err != nil {
		return err
	}
	if err := sendContent(session, message); err != nil {
		return err
	}
	// The server has accepted the message, so QUIT must neither fail the step nor stall it.
	_ = session.UpdateDeadline(quitTimeout)
	_ = session.Quit()
	return nil
}

func sendEnvelope(session *smtp.Client, message *mail.Msg) error {
	sender, senderErr := message.GetSender(false)
	recipients, recipientsErr := message.GetRecipients()
	if err := errors.Join(senderErr, recipientsErr); err != nil {
		return err
	}
	if err := session.Mail(sender); err != nil {
		return fmt.Errorf("sender %s: %w", sender, err)
	}
	for _, recipient := range recipients {
		if err := session.Rcpt(recipient); err != nil {
			return fmt.Errorf("recipient %s: %w; the message was not sent to any recipient", recipient, err)
		}
	}
	return nil
}

func sendContent(session *smtp.Client, message *mail.Msg) error {
	writer, err := session.Data()
	if err == nil {
		_, err = message.WriteTo(writer)
	}
	if err != nil {
		return fmt.Errorf("cannot send the message: %w", err)
	}
	if err = writer.Close(); err == nil {
		return nil
	}
	if _, isReply := errors.AsType[*textproto.Error](err); isReply {
		return fmt.Errorf("the message was rejected: %w", err)
	}
	return action.WithWarning(fmt.Errorf("no reply to the message: %w", err), "it was sent, so it may have been delivered")
}

// classifyError marks err as permanent unless it is a 4xx reply or a network error.
func classifyError(err error) error {
	reply, isReply := errors.AsType[*textproto.Error](err)
	_, isNetworkError := errors.AsType[*net.OpError](err)
	if isReply && reply.Code/100 == 4 || isNetworkError || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return err
	}
	return action.Permanent(err)
}

package worker

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

// sdkLogHandler forwards each distinct warning of the SDK at most once a minute.
type sdkLogHandler struct {
	notify     func(string)
	lastLogged sync.Map
}

func (p *sdkLogHandler) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn
}
func (p *sdkLogHandler) WithAttrs([]slog.Attr) slog.Handler { return p }
func (p *sdkLogHandler) WithGroup(string) slog.Handler      { return p }

func (p *sdkLogHandler) Handle(_ context.Context, record slog.Record) error {
	if last, found := p.lastLogged.Load(record.Message); found && time.Since(last.(time.Time)) < time.Minute {
		return nil
	}
	p.lastLogged.Store(record.Message, time.Now())
	for attr := range record.Attrs {
		if attr.Key == "Error" {
			p.notify("Temporal: " + record.Message + " " + attr.Value.String())
		}
	}
	return nil
}

// Package server is the HTTP interface of "ruflo serve". It parses requests, calls the run service, the
// flow registry and the scheduler, and renders the JSON of package view.
//
//   - server.go starts those components and the listener, and limits.go limits their load.
//   - routes.go lists the endpoints of openapi.json, and auth.go checks their roles.
//   - session.go and oidc.go sign browsers in.
//   - The other files contain the handlers, one resource each.
package server

import (
	"context"
	"errors"
	stdlog "log"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/access"
	"github.com/ruflo-engine/ruflo/engine/alert"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/engine/registry"
	"github.com/ruflo-engine/ruflo/engine/runs"
	"github.com/ruflo-engine/ruflo/engine/schedule"
	"github.com/ruflo-engine/ruflo/engine/trigger"
)

// Config is the configuration of a Server.
type Config struct {
	// Dir contains the flows and Root the workspace. Both are absolute; only Dir may contain symbolic links.
	Dir, Root string
	Service   *runs.Service
	Load      engine.Loader
	Schedules schedule.Store
	Links     registry.LinkStore
	// Token is an admin's. IsTokenGenerated is true if it changes at each start.
	Token            string
	IsTokenGenerated bool
	// OIDC is nil without single sign-on.
	OIDC *OIDCConfig
	// Hosts are the allowed host names, in addition to localhost and IP addresses.
	Hosts []string
	Log   zerolog.Logger
}

// Server fires schedules and handles HTTP requests.
type Server struct {
	Config
	registry   *registry.Registry
	scheduler  *trigger.Scheduler
	manager    *runs.Manager
	recovery   *runs.Recovery
	inspector  *runs.Inspector
	access     access.Authenticator
	dispatcher *trigger.Dispatcher
	// maxRuns is the value of project(max_runs=) that manager has.
	maxRuns int
}

// shutdownTimeout is the grace period for active requests at shutdown.
const shutdownTimeout = 2 * time.Second

// Serve runs until ctx is cancelled. It then detaches its runs, for the next server to resume, and returns when
// their processes have exited.
func Serve(ctx context.Context, listener net.Listener, config Config) error {
	if config.Token == "" {
		return errors.New("the server needs a token")
	}
	// Schedules, triggers and recovery do not act for the user who started the server.
	ctx, stop := context.WithCancel(runs.WithActor(ctx, ""))
	s, wait := startServer(ctx, config)
	defer wait()
	defer stop()
	httpServer := &http.Server{
		Handler: s.buildRouter(), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute,
		BaseContext: func(net.Listener) context.Context { return ctx }, ErrorLog: stdlog.New(config.Log, "", 0),
	}
	failed := make(chan error, 1)
	go func() {
		failed <- httpServer.Serve(limitConnections(httpServer, listener, runs.ComputeServerLimits().Connections))
	}()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	shutdownCtx, cancel := context.WithTimeout(context.Background(), shutdownTimeout)
	defer cancel()
	if httpServer.Shutdown(shutdownCtx) != nil {
		return httpServer.Close()
	}
	return nil
}

// startServer starts everything except the HTTP listener. After ctx is cancelled, wait blocks until it has
// stopped.
func startServer(ctx context.Context, config Config) (s *Server, wait func()) {
	s = &Server{Config: config, manager: runs.NewManager(ctx, config.Service, config.Log), inspector: runs.NewInspector(config.Service)}
	s.access = access.Authenticator{
		Service: config.Service, Token: config.Token, IsTokenGenerated: config.IsTokenGenerated, ProviderConfig: config.OIDC.formatAdmissionRules(),
	}
	s.scheduler = trigger.NewScheduler(ctx, s.manager, config.Schedules, config.Log)
	s.dispatcher = trigger.NewDispatcher(ctx, s.manager, config.Log)
	monitor := alert.NewMonitor(alert.MonitorConfig{
		Runs: config.Service, Schedules: config.Schedules, Dir: config.Dir, Log: config.Log,
		IsServed: func(file string) bool { return s.registry.Contains(file) },
	})
	s.scheduler.OnMissed = monitor.NotifyMissed
	flowsChanged := make(chan struct{}, 1)
	s.registry = registry.New(ctx, registry.Config{
		Dir: config.Dir, Root: config.Root, Service: config.Service, Load: config.Load, Links: config.Links, Log: config.Log,
		OnChange: func(flows map[string]*registry.Entry) {
			s.dispatcher.SetFlows(flows)
			s.scheduler.SetFlows(flows)
			monitor.SetFlows(flows)
			host.Notify(flowsChanged)
		},
	})
	s.recovery = runs.NewRecovery(s.manager, s.registry.Contains)
	s.applyMaxRuns(ctx)

	// Interrupted runs are admitted again before any slot fires.
	s.recovery.Sweep()
	s.registry.Scan()
	var watchers sync.WaitGroup
	watchers.Go(s.registry.Watch)
	watchers.Go(func() { monitor.Watch(ctx) })
	watchers.Go(s.recovery.Watch)
	watchers.Go(func() { s.watchMaxRuns(ctx, flowsChanged) })
	return s, func() {
		watchers.Wait()
		s.scheduler.Wait()
		s.dispatcher.Wait()
		s.manager.Wait()
	}
}

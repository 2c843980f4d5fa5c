package temporal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	"go.temporal.io/sdk/log"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/runs"
	"github.com/ruflo-engine/ruflo/engine/temporal/protocol"
	"github.com/ruflo-engine/ruflo/store/blob"
	"github.com/ruflo-engine/ruflo/store/cluster"
)

// Config selects a cluster and configures its run service.
type Config struct {
	runs.Config
	// Address is the server's HOST:PORT, and Domain a namespace on it.
	Address, Domain string
	// Artifacts is a shared directory or s3://bucket/prefix. It can be empty if Address is a loopback address.
	Artifacts string
	// Root is the directory that a flow's default name is relative to.
	Root string
	// Command formats a ruflo command line for this cluster, for use in hints.
	Command func(name string, arguments ...string) string
}

// Connection is a connection to the Temporal server and the archive.
type Connection struct {
	Config
	Client  client.Client
	Archive cluster.Archive
	Prefix  protocol.Prefix
	Service *runs.Service
}

const connectTimeout = 10 * time.Second

func Connect(ctx context.Context, config Config, logHandler slog.Handler) (*Connection, error) {
	host, port, err := net.SplitHostPort(config.Address)
	if _, portErr := strconv.Atoi(port); err != nil || portErr != nil {
		return nil, fmt.Errorf("--temporal expects HOST:PORT, such as localhost:7233, not %q", config.Address)
	}
	if config.Artifacts == "" {
		if config.Artifacts, err = getDefaultStorage(host, port); err != nil {
			return nil, err
		}
	}
	c := &Connection{Config: config}
	if err := c.dial(ctx, logHandler); err != nil {
		return nil, err
	}
	identity, err := c.Archive.Identity(ctx)
	if err != nil {
		c.Client.Close()
		return nil, err
	}
	c.Prefix = protocol.Prefix("ruflo-" + identity)
	c.Service = runs.NewService(&Backend{Records: c.Archive.Records(), Connection: c, ctx: context.Background()}, config.Config)
	return c, nil
}

// getDefaultStorage returns the storage directory for a server on this machine.
func getDefaultStorage(host, port string) (string, error) {
	home, err := os.UserHomeDir()
	if err != nil || host != "localhost" && !net.ParseIP(host).IsLoopback() {
		return "", errors.New("a cluster needs storage that every machine can reach: " +
			"set --artifacts or RUFLO_ARTIFACTS to a shared directory or s3://bucket/prefix")
	}
	return filepath.Join(home, ".local", "share", "ruflo", "cluster-"+port), nil
}

func (c *Connection) dial(ctx context.Context, logHandler slog.Handler) error {
	options, err := envconfig.LoadDefaultClientOptions()
	if err != nil {
		return fmt.Errorf("invalid TEMPORAL_ environment variables: %w", err)
	}
	c.Domain = cmp.Or(c.Domain, options.Namespace, client.DefaultNamespace)
	if err := engine.CheckName("domain", c.Domain); err != nil {
		return err
	}
	if c.Archive.Store, err = blob.Open(c.Artifacts, c.Domain); err != nil {
		return err
	}
	options.DataConverter, options.ExternalStorage = protocol.NewDataConverter(), protocol.NewExternalStorage(c.Archive)
	options.HostPort, options.Namespace, options.Logger = c.Address, c.Domain, log.NewStructuredLogger(slog.New(logHandler))
	// After a server restart, a worker must reconnect within protocol.ReclaimTimeout.
	retry := backoff.Config{BaseDelay: 100 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: time.Second}
	options.ConnectionOptions.DialOptions = append(options.ConnectionOptions.DialOptions,
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: retry, MinConnectTimeout: connectTimeout}))
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	if c.Client, err = client.DialContext(ctx, options); err != nil {
		return fmt.Errorf("cannot reach Temporal at %s: %w\nto try ruflo on one machine, start a server with: temporal server start-dev", c.Address, err)
	}
	_, err = c.Client.WorkflowService().DescribeNamespace(ctx, &workflowservice.DescribeNamespaceRequest{Namespace: c.Domain})
	if protocol.IsError[*serviceerror.NamespaceNotFound](err) {
		err = fmt.Errorf("the server at %s has no domain %q; create it with: temporal operator namespace create --namespace %[2]s --address %[1]s", c.Address, c.Domain)
	}
	if err != nil {
		c.Client.Close()
	}
	return err
}

// startTimeout limits the time from storing an execution to starting its workflow.
const startTimeout = 30 * time.Second

// IsWorkflowRunning reports whether execution has a running workflow. If it has no workflow at all, the result is isStarting.
func (c *Connection) IsWorkflowRunning(ctx context.Context, execution cluster.Execution, isStarting bool) (bool, error) {
	found, err := c.describeWorkflow(ctx, execution)
	if protocol.IsError[*serviceerror.NotFound](err) {
		return isStarting, nil
	}
	status := found.GetWorkflowExecutionInfo().GetStatus()
	return status == enums.WORKFLOW_EXECUTION_STATUS_RUNNING || status == enums.WORKFLOW_EXECUTION_STATUS_CONTINUED_AS_NEW, err
}

func (c *Connection) describeWorkflow(ctx context.Context, execution cluster.Execution) (*workflowservice.DescribeWorkflowExecutionResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	return c.Client.WorkflowService().DescribeWorkflowExecution(ctx, &workflowservice.DescribeWorkflowExecutionRequest{
		Namespace: c.Domain, Execution: &common.WorkflowExecution{WorkflowId: c.Prefix.FormatWorkflowID(execution)},
	})
}

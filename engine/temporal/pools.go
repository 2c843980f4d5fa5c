package temporal

import (
	"cmp"
	"context"
	"errors"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"

	"github.com/ruflo-engine/ruflo/engine/admission"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/engine/host"
	"github.com/ruflo-engine/ruflo/engine/temporal/protocol"
)

// poolsKey is the record that contains the domain's admission.SharedTable. A project has
// another root on each machine, so all projects of a domain share the pools of one name.
const poolsKey = "pools/table"

// UpdatePools applies update to the table, and signals the workflows that it affects.
func (c *Connection) UpdatePools(ctx context.Context, update admission.Update) (reply admission.Reply, err error) {
	err = backend.UpdateJSON(ctx, c.Archive.Records(), poolsKey, func(table *admission.SharedTable) (*admission.SharedTable, error) {
		table = cmp.Or(table, new(admission.SharedTable))
		if reply = table.ApplyUpdate(update); table.IsEmpty() {
			return nil, nil
		}
		return table, nil
	})
	for i := 0; i < len(reply.Notify) && err == nil; i++ {
		workflowID, _ := protocol.ParseOwner(reply.Notify[i])
		if err = c.Client.SignalWorkflow(ctx, workflowID, "", protocol.PermitSignal, struct{}{}); protocol.IsError[*serviceerror.NotFound](err) {
			err = nil // a waiter watches it, if it blocks any
		}
	}
	return reply, err
}

func (b *Backend) ReadPools(ctx context.Context, _ string) (table *admission.SharedTable, dead []string, err error) {
	if table, err = backend.ReadJSON[admission.SharedTable](ctx, b.Archive.Records(), poolsKey); table == nil {
		return new(admission.SharedTable), nil, err
	}
	for _, owner := range table.ListOwners() {
		if isAlive, err := b.isOwnerAlive(ctx, owner); err != nil {
			return nil, nil, err
		} else if !isAlive {
			dead = append(dead, owner)
		}
	}
	return table, dead, nil
}

func (c *Connection) isOwnerAlive(ctx context.Context, owner string) (bool, error) {
	workflowID, firstRunID := protocol.ParseOwner(owner)
	found, err := c.Client.DescribeWorkflow(ctx, workflowID, "")
	if protocol.IsError[*serviceerror.NotFound](err) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	info := found.RawResponse.GetWorkflowExecutionInfo()
	isRunning := info.GetStatus() == enums.WORKFLOW_EXECUTION_STATUS_RUNNING || info.GetStatus() == enums.WORKFLOW_EXECUTION_STATUS_CONTINUED_AS_NEW
	return isRunning && cmp.Or(info.GetFirstRunId(), firstRunID) == firstRunID, nil
}

// WaitForOwner returns once the workflow of owner has ended, or ctx has.
func (c *Connection) WaitForOwner(ctx context.Context, owner string) error {
	workflowID, _ := protocol.ParseOwner(owner)
	for isRetry := false; ; isRetry = true {
		if isAlive, err := c.isOwnerAlive(ctx, owner); !isAlive || err != nil {
			return errors.Join(err, ctx.Err())
		}
		if isRetry {
			_ = host.Sleep(ctx, protocol.HeartbeatInterval) // the next request reports a cancellation
		}
		_ = c.Client.GetWorkflow(ctx, workflowID, "").Get(ctx, nil) // the error is the workflow's or the request's
	}
}

// Package builtins lists the actions that flows can use. Each subdirectory implements a group of them.
package builtins

import (
	"github.com/ruflo-engine/ruflo/builtins/activity"
	"github.com/ruflo-engine/ruflo/builtins/db"
	"github.com/ruflo-engine/ruflo/builtins/email"
	"github.com/ruflo-engine/ruflo/builtins/file"
	"github.com/ruflo-engine/ruflo/builtins/http"
	"github.com/ruflo-engine/ruflo/builtins/python"
	"github.com/ruflo-engine/ruflo/builtins/s3"
	"github.com/ruflo-engine/ruflo/builtins/shell"
	"github.com/ruflo-engine/ruflo/engine/action"
)

func All() []*action.Definition {
	all := action.Controls()
	all = append(all, shell.Action, python.Action, http.Action, email.Action, activity.Action)
	all = append(all, file.Actions()...)
	all = append(all, db.Actions()...)
	all = append(all, s3.Actions()...)
	return all
}

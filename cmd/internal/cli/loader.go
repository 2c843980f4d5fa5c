package cli

import (
	"cmp"
	"context"

	"github.com/ruflo-engine/ruflo/builtins"
	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/backend"
	"github.com/ruflo-engine/ruflo/starlark"
	"github.com/ruflo-engine/ruflo/store"
)

// newLoader returns the loader for a workspace directory. A flow that is served through a symbolic link gets the
// same name as in the server.
func newLoader(workspace string) engine.Loader {
	load := starlark.Loader(builtins.All())
	return func(ctx context.Context, request engine.LoadRequest) (*engine.Flow, error) {
		links, err := store.ReadLinks(workspace)
		if err != nil {
			return nil, err
		}
		request.DefaultName = cmp.Or(request.DefaultName, backend.FindLinkedName(links, request.File))
		return load(ctx, request)
	}
}

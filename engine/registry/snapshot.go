package registry

import (
	"context"
	"errors"
	"slices"

	"github.com/ruflo-engine/ruflo/engine/backend"
)

// ReadFlows returns the flows that a server with config would serve, sorted by name. It writes nothing.
func ReadFlows(ctx context.Context, config Config) ([]*Entry, error) {
	links, err := config.Links.Links()
	if err != nil {
		return nil, err
	}
	config.Links, config.OnChange = &memoryLinks{links}, func(map[string]*Entry) {}
	r := New(ctx, config)
	// No flow has an empty name, so this waits for every evaluation.
	if _, err := r.FindFlow(ctx, ""); err != nil {
		return nil, err
	}
	if r.scanError != "" {
		return nil, errors.New(r.scanError)
	}
	return r.ListFlows(), nil
}

// memoryLinks is a LinkStore that does not persist its links.
type memoryLinks struct{ links []backend.Link }

func (m *memoryLinks) Links() ([]backend.Link, error) { return m.links, nil }

func (m *memoryLinks) SaveLink(link backend.Link) error {
	m.links = append(slices.DeleteFunc(slices.Clone(m.links), func(known backend.Link) bool { return known.Path == link.Path }), link)
	return nil
}

package runs

import (
	"context"

	"github.com/ruflo-engine/ruflo/engine/admission"
)

// ListPools returns the pools of the project that contains the absolute path dir, and any other shared pool in use.
func (s *Service) ListPools(ctx context.Context, dir string) ([]*admission.PoolStatus, error) {
	project, err := s.Load.LoadProject(ctx, dir)
	if err != nil {
		return nil, err
	}
	table, dead, err := s.ReadPools(ctx, project.Root)
	if err != nil {
		return nil, err
	}
	return table.ListPools(project.Pools, dead, s.Now().Round(0)), nil
}

package runs

import "context"

type actorKey struct{}

// WithActor returns a context whose requests to a Service are attributed to the person or token named actor.
func WithActor(ctx context.Context, actor string) context.Context {
	return context.WithValue(ctx, actorKey{}, actor)
}

// GetActor returns the actor of ctx, or "" for a request that ruflo makes by itself.
func GetActor(ctx context.Context) string {
	actor, _ := ctx.Value(actorKey{}).(string)
	return actor
}

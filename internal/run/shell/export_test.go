package shell

import (
	"context"

	"github.com/toolgrade/toolgrade/internal/run"
)

// Try runs a command as a read, with no policy asked.
func Try(ctx context.Context, host *run.Host, bounds Bounds, req Request) (Outcome, error) {
	return shell{host: host, bounds: bounds}.try(ctx, req)
}

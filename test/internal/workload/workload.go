// Package workload has the image that pods run on the real node. Its binary is ./app.
package workload

import (
	"context"

	"github.com/refit-operator/refit/test/internal/registry"
)

// Push builds the image and returns its reference.
func Push(ctx context.Context, to *registry.Registry) (string, error) {
	return to.PushPackage(ctx, "github.com/refit-operator/refit/test/internal/workload/app")
}

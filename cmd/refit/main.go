// Refit is a Kubernetes operator for Helm charts, and its command line.
package main

import (
	"os"

	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"github.com/refit-operator/refit/internal/chart/sandbox"
	"github.com/refit-operator/refit/internal/cli"
)

func main() {
	sandbox.Main()
	os.Exit(cli.Main(signals.SetupSignalHandler(), os.Args))
}

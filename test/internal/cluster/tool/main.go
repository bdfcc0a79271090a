// Tool runs a pinned tool, installing it first if need be. The Makefile uses it.
package main

import (
	"context"
	"log"
	"os"
	"syscall"

	"github.com/refit-operator/refit/test/internal/cluster"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) < 2 {
		log.Fatal("usage: tool NAME [ARGUMENT...]")
	}
	path, err := cluster.Tool(context.Background(), os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	log.Fatal(syscall.Exec(path, os.Args[1:], os.Environ()))
}

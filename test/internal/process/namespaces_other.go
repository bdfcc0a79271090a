//go:build !linux

package process

import (
	"errors"
	"syscall"
)

var errNoNamespaces = errors.New("only Linux has user namespaces")

func isolate([]string, *syscall.SysProcAttr) ([]string, error) { return nil, errNoNamespaces }

// ShareWithIsolated fails, as no command can be isolated here.
func ShareWithIsolated(string) error { return errNoNamespaces }

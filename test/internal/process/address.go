package process

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
)

// given holds the addresses that were returned, as their servers may not listen yet.
var given sync.Map

// FreeAddress returns a loopback address on which nothing listens. Its port is below the ephemeral
// range, where no outgoing connection can take it before its server binds it, or while that restarts.
func FreeAddress() (string, error) {
	for range 1000 {
		address := fmt.Sprint("127.0.0.1:", 12000+rand.IntN(18000))
		if _, taken := given.LoadOrStore(address, true); taken {
			continue
		}
		if listener, err := net.Listen("tcp", address); err == nil {
			return address, listener.Close()
		}
	}
	return "", errors.New("no free port on 127.0.0.1")
}

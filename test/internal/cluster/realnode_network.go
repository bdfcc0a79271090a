package cluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Dial connects by TCP from within the node's network, to the IPv4 address of a Service, a pod or the node.
// It has the signature that http.Transport takes.
func (n *RealNode) Dial(ctx context.Context, _, address string) (net.Conn, error) {
	// The machine's resolver would look a name up.
	if _, err := netip.ParseAddrPort(address); err != nil {
		return nil, fmt.Errorf("the real node has no DNS, so it cannot dial %s: %w", address, err)
	}
	dialer := net.Dialer{Control: n.moveInside}
	return dialer.DialContext(ctx, "tcp4", address)
}

func (n *RealNode) reach(ctx context.Context, address string) error {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	conn, err := n.Dial(ctx, "tcp", address)
	if err != nil {
		return err
	}
	return conn.Close()
}

// Expose lets the node reach a server on the caller's loopback by its own address,
// until the cluster stops. It returns the address at which pods reach it.
func (n *RealNode) Expose(ctx context.Context, address string) (string, error) {
	target, local := localTarget(address)
	if !local {
		return "", fmt.Errorf("%s is not on %s", address, loopback)
	}
	_, port, _ := net.SplitHostPort(target) // localTarget has joined them.
	config := net.ListenConfig{Control: n.moveInside}
	config.SetMultipathTCP(false)
	listener, err := config.Listen(ctx, "tcp4", ":"+port)
	if err != nil {
		return "", err
	}
	go func() {
		<-n.stopped
		_ = listener.Close()
	}()
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go forward(client, target)
		}
	}()
	return net.JoinHostPort(realNodeIP, port), nil
}

func forward(client net.Conn, target string) {
	defer client.Close()
	upstream, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	defer upstream.Close()
	relay(client, client, upstream)
}

// moveInside replaces a new socket with one from the agent. A socket stays in
// the network namespace in which it was made, whichever process holds it.
func (n *RealNode) moveInside(_, _ string, socket syscall.RawConn) error {
	inside, err := n.receiveSocket()
	if err != nil {
		return fmt.Errorf("asking the node for a socket: %w", err)
	}
	var replaced error
	err = socket.Control(func(fd uintptr) {
		// No child process may inherit it before it is marked again.
		syscall.ForkLock.RLock()
		defer syscall.ForkLock.RUnlock()
		replaced = errors.Join(unix.SetNonblock(inside, true), unix.Dup2(inside, int(fd)))
		unix.CloseOnExec(int(fd))
	})
	return errors.Join(err, replaced, unix.Close(inside))
}

func (n *RealNode) receiveSocket() (int, error) {
	agent, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: n.path("sockets.sock")})
	if err != nil {
		return 0, err
	}
	defer agent.Close()
	control := make([]byte, unix.CmsgSpace(4))
	_, length, _, _, err := agent.ReadMsgUnix(make([]byte, 1), control)
	if err != nil {
		return 0, err
	}
	messages, err := unix.ParseSocketControlMessage(control[:length])
	if err != nil || len(messages) == 0 {
		return 0, errors.Join(err, errors.New("the agent sent none"))
	}
	sockets, err := unix.ParseUnixRights(&messages[0])
	if err != nil {
		return 0, err
	}
	return sockets[0], nil
}

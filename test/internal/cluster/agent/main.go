// Agent is the test cluster's own binary on the real node.
//
//	agent pause         holds a pod's namespaces
//	agent sockets PATH  sends each client of the Unix socket PATH a new TCP socket of the node's network
package main

import (
	"errors"
	"log"
	"net"
	"os"
	"os/signal"
	"syscall"
)

func main() {
	switch {
	case len(os.Args) == 2 && os.Args[1] == "pause":
		stop := make(chan os.Signal, 1)
		signal.Notify(stop, syscall.SIGTERM)
		<-stop
	case len(os.Args) == 3 && os.Args[1] == "sockets":
		log.Fatal(serveSockets(os.Args[2]))
	default:
		log.Fatal("usage: agent pause | agent sockets PATH")
	}
}

func serveSockets(path string) error {
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
	if err != nil {
		return err
	}
	for {
		client, err := listener.AcceptUnix()
		if err != nil {
			return err
		}
		if err := errors.Join(sendSocket(client), client.Close()); err != nil {
			log.Print(err)
		}
	}
}

func sendSocket(client *net.UnixConn) error {
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		return err
	}
	_, _, err = client.WriteMsgUnix([]byte{0}, syscall.UnixRights(socket), nil)
	return errors.Join(err, syscall.Close(socket))
}

// App is what the tests' pods run on the real node.
//
//	app [FLAG...]        answers HTTP with its text
//	app expect URL TEXT  fails unless the URL answers with that text
//	app fail TEXT        logs the text, makes it its termination message, and exits with 3
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"
)

func main() {
	log.SetFlags(0)
	text := flag.String("text", "hello", "the answer to every request")
	// The start outlasts the drain. Else pods that were all deleted at once would serve until new ones do, and hide it.
	start := flag.Duration("start", 5*time.Second, "how long it takes to listen")
	drain := flag.Duration("drain", 4*time.Second, "how long it serves after SIGTERM")
	listen := flag.String("listen", ":8080", "the address")
	crash := flag.Duration("crash", 0, "how long it serves before it exits with an error, or 0 for ever")
	flag.Parse()
	if *crash > 0 {
		time.AfterFunc(*start+*crash, func() { log.Fatal("out of luck") })
	}
	var err error
	switch args := flag.Args(); {
	case len(args) == 0:
		err = serve(*listen, *text, *start, *drain)
	case len(args) == 3 && args[0] == "expect":
		err = expectWithin(*drain, args[1], args[2])
	case len(args) == 2 && args[0] == "fail":
		log.Printf("starting\n%s at %s", args[1], time.Now())
		log.Print(os.WriteFile("/dev/termination-log", fmt.Append(nil, args[1], " at ", time.Now()), 0o600))
		os.Exit(3)
	default:
		err = fmt.Errorf("unknown arguments %q", args)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func serve(address, text string, start, drain time.Duration) error {
	terminated, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	select {
	case <-terminated.Done():
		return nil
	case <-time.After(start):
	}
	answer := func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, text) }
	server := &http.Server{Addr: address, Handler: http.HandlerFunc(answer), ReadHeaderTimeout: time.Minute}
	failed := make(chan error, 1)
	go func() { failed <- server.ListenAndServe() }()
	select {
	case err := <-failed:
		return err
	case <-terminated.Done():
	}
	time.Sleep(drain)
	return server.Shutdown(context.Background())
}

// expectWithin asks again for a while, as kube-proxy may still lead to a pod that is draining.
func expectWithin(patience time.Duration, url, want string) error {
	deadline := time.Now().Add(patience)
	for {
		err := expect(url, want)
		if err == nil || time.Now().After(deadline) {
			return err
		}
		time.Sleep(200 * time.Millisecond)
	}
}

func expect(url, want string) error {
	client := http.Client{Timeout: time.Minute}
	response, err := client.Get(url)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	got, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	if string(got) != want {
		return fmt.Errorf("the answer is %q, not %q", got, want)
	}
	log.Printf("the answer is %q", got)
	return nil
}

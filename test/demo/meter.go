package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/refit-operator/refit/test/internal/harness"
	"github.com/refit-operator/refit/test/internal/load"
)

// meter shows whether the Service stays up.
type meter interface {
	reading() string
	// conclude prints the result, and fails if the Service was down.
	conclude() error
}

// watchService sends requests where there is a real node, and else counts endpoints.
// It begins once the Service works, which is a little after its Deployment does.
func (d *demo) watchService(ctx context.Context) (meter, error) {
	if d.Node == nil {
		return d.countEndpoints(ctx)
	}
	url, err := d.ServiceURL(ctx, "default", "web")
	if err != nil {
		return nil, err
	}
	err = poll(ctx, func() (bool, error) {
		_, err := load.Send(d.NodeClient(), load.Get(url), 0)
		return err == nil, nil
	})
	if err != nil {
		return nil, fmt.Errorf("waiting for the Service to answer: %w", err)
	}
	fmt.Printf("Sending a request through the Service every %s, each on a new connection\n", load.Interval)
	return requestMeter{load.Start(ctx, d.NodeClient(), load.Get(url))}, nil
}

type requestMeter struct{ *load.Generator }

func (m requestMeter) reading() string { return m.Results().String() }

func (m requestMeter) conclude() error {
	results := m.Stop()
	fmt.Printf("\nThrough the change: %s.\n", results)
	if lost := results.Lost(); len(lost) > 0 {
		return fmt.Errorf("the Service lost requests: %w", lost[0].Err)
	}
	return nil
}

type endpointMeter struct{ *harness.Endpoints }

func (d *demo) countEndpoints(ctx context.Context) (meter, error) {
	var m endpointMeter
	err := poll(ctx, func() (bool, error) {
		endpoints, err := harness.WatchEndpoints(ctx, d.Client, "default", "web")
		if err != nil {
			return false, err
		}
		m.Endpoints = endpoints
		fewest, _, err := endpoints.Fewest()
		return fewest == replicas, err
	})
	return m, err
}

func (m endpointMeter) reading() string {
	_, counts, _ := m.Fewest() // conclude reports the error.
	return fmt.Sprint(counts[len(counts)-1], " ready endpoints")
}

func (m endpointMeter) conclude() error {
	fewest, history, err := m.Fewest()
	fmt.Printf("\nReady endpoints through the change: %v. The fewest: %d of %d.\n", history, fewest, replicas)
	if err == nil && fewest < replicas {
		err = errors.New("the Service lost endpoints")
	}
	return err
}

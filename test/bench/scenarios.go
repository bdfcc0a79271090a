package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

const (
	namespaces = 20
	realChart  = "kube-prometheus-stack"
)

type scenario struct {
	name      string
	contender func(*trial, context.Context) (result, error)
	releases  int
	// configMaps are added to the chart's five objects.
	configMaps int
	// thorough adds the idle minute, drift repair and the restart.
	thorough bool
	// confined gives releases the edit role instead of the operator's permissions.
	confined bool
	// repository serves the chart over HTTP, so that it is rendered in the sandbox.
	repository       bool
	unrelatedSecrets int
	// chartDir holds two versions of a real chart, to take the place of the workload's.
	chartDir string
}

func fleetName(who string, releases int) string { return fmt.Sprintf("%s-%d", who, releases) }

func scenarios() []scenario {
	refit, peer, floor := (*trial).refit, (*trial).helmOperator, (*trial).floor
	all := []scenario{
		{name: fleetName("peer", 100), contender: peer, releases: 100, thorough: true},
		{name: fleetName("floor", 100), contender: floor, releases: 100},
		{name: fleetName("refit", 100), contender: refit, releases: 100},
		{name: fleetName("floor", 1000), contender: floor, releases: 1000},
		{name: fleetName("refit", 1000), contender: refit, releases: 1000, thorough: true},
		{name: "objects-200", contender: refit, releases: 1, configMaps: 195},
		{name: "objects-2000", contender: refit, releases: 1, configMaps: 1995},
		{name: "secrets-100", contender: refit, releases: 100, unrelatedSecrets: 10000},
		{name: "confined-100", contender: refit, releases: 100, confined: true},
		{name: "repository-100", contender: refit, releases: 100, repository: true},
		{name: "isolation", contender: (*trial).isolation},
		{name: "oversized", contender: (*trial).oversized, releases: 1},
	}
	if charts := os.Getenv("CHARTS"); charts != "" {
		dir := filepath.Join(charts, realChart)
		all = append(all,
			scenario{name: "large-helm", contender: (*trial).largeByHelm, releases: 1, chartDir: dir},
			scenario{name: "large-refit", contender: (*trial).largeByRefit, releases: 1, chartDir: dir},
			scenario{name: "large-major", contender: refit, releases: 1, chartDir: dir},
		)
	}
	return append(all,
		scenario{name: fleetName("floor", 5000), contender: floor, releases: 5000},
		scenario{name: fleetName("refit", 5000), contender: refit, releases: 5000},
	)
}

// choose returns the scenarios whose names match a regular expression.
func choose(expression string) (chosen []scenario, err error) {
	pattern, err := regexp.Compile(expression)
	if err != nil {
		return nil, fmt.Errorf("-run: %w", err)
	}
	var names []string
	for _, s := range scenarios() {
		if names = append(names, s.name); pattern.MatchString(s.name) {
			chosen = append(chosen, s)
		}
	}
	if len(chosen) == 0 {
		return nil, fmt.Errorf("-run=%s matches none of the scenarios %s", expression, strings.Join(names, ", "))
	}
	return chosen, nil
}

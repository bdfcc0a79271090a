package main

import (
	"bytes"
	"fmt"
	"math"
	"strings"
)

const (
	panelWidth  = 280
	panelHeight = 250
	margin      = 50
)

var fleetSizes = []int{100, 1000, 5000}

// plot draws time and memory against the number of releases, on linear axes: proportional growth is a straight line.
func (all results) plot() []byte {
	var svg bytes.Buffer
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="12">`+"\n", 3*panelWidth, panelHeight)
	fmt.Fprintln(&svg, `<rect width="100%" height="100%" fill="white"/>`)
	all.panel(&svg, 0, "Install, seconds", func(r result) float64 { return r.install.elapsed.Seconds() })
	all.panel(&svg, 1, "Upgrade, seconds", func(r result) float64 { return r.upgrade.elapsed.Seconds() })
	all.panel(&svg, 2, "Peak memory, MiB", result.peakMiB)
	fmt.Fprintln(&svg, "</svg>")
	return svg.Bytes()
}

func (all results) panel(svg *bytes.Buffer, position int, title string, valueOf func(result) float64) {
	const left, right, top, bottom = margin / 2, panelWidth - margin/2, margin, panelHeight - margin
	var highest float64
	for _, size := range fleetSizes {
		highest = math.Max(highest, valueOf(all[fleetName("refit", size)]))
	}
	fmt.Fprintf(svg, `<g transform="translate(%d)" text-anchor="middle">`+"\n", position*panelWidth)
	fmt.Fprintf(svg, `<text x="%d" y="20" font-weight="bold">%s</text><text x="%[1]d" y="%[3]d">releases</text>`+"\n", panelWidth/2, title, bottom+35)
	fmt.Fprintf(svg, `<path d="M%d %dV%dH%d" fill="none" stroke="gray"/>`+"\n", left, top, bottom, right)
	var points []string
	for _, size := range fleetSizes {
		value := valueOf(all[fleetName("refit", size)])
		if value == 0 {
			continue
		}
		x, y := left+(right-left)*size/fleetSizes[len(fleetSizes)-1], bottom-int((bottom-top)*value/highest)
		points = append(points, fmt.Sprintf("%d,%d", x, y))
		fmt.Fprintf(svg, `<circle cx="%d" cy="%d" r="3" fill="steelblue"/><text x="%d" y="%d">%.0f</text><text x="%[1]d" y="%[6]d">%[7]d</text>`+"\n",
			x, y, x+6, y-12, value, bottom+16, size)
	}
	fmt.Fprintf(svg, `<polyline points="%s" fill="none" stroke="steelblue" stroke-width="2"/></g>`+"\n", strings.Join(points, " "))
}

package main

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
)

const (
	panelWidth  = 300
	panelHeight = 260

	left, right = 30, panelWidth - 40
	top, bottom = 50, panelHeight - 50
)

var fleetSizes = []int{100, 1000, 5000}

// series is one contender's line. Its figures stand at labelOffset from their points.
type series struct {
	who, legend, colour string
	labelOffset         int
}

var plotted = []series{{"refit", "Refit", "steelblue", -10}, {"floor", "the floor", "gray", 16}}

// plot draws time and memory against the number of releases, on linear axes: proportional growth is a straight line.
func (all results) plot() []byte {
	var svg bytes.Buffer
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="12">`+"\n", 3*panelWidth, panelHeight)
	fmt.Fprintln(&svg, `<rect width="100%" height="100%" fill="white"/>`)
	for i, s := range plotted {
		fmt.Fprintf(&svg, `<text x="%d" y="%d" fill="%s">%s</text>`+"\n", left+10, top+10+16*i, s.colour, s.legend)
	}
	all.panel(&svg, 0, "Install, seconds", installTime)
	all.panel(&svg, 1, "Upgrade, seconds", upgradeTime)
	all.panel(&svg, 2, "Peak memory, MiB", result.peakMiB)
	fmt.Fprintln(&svg, "</svg>")
	return svg.Bytes()
}

func xOf(size int) int { return left + (right-left)*size/slices.Max(fleetSizes) }

func (all results) panel(svg *bytes.Buffer, position int, title string, read figure) {
	fmt.Fprintf(svg, `<g transform="translate(%d)" text-anchor="middle">`+"\n", position*panelWidth)
	fmt.Fprintf(svg, `<text x="%d" y="20" font-weight="bold">%s</text><text x="%[1]d" y="%[3]d">releases</text>`+"\n", panelWidth/2, title, bottom+38)
	fmt.Fprintf(svg, `<path d="M%d %dV%dH%d" fill="none" stroke="black"/>`+"\n", left, top, bottom, right)
	var highest float64
	for _, size := range fleetSizes {
		fmt.Fprintf(svg, `<text x="%d" y="%d">%d</text>`+"\n", xOf(size), bottom+20, size)
		for _, s := range plotted {
			highest = max(highest, read(all[fleetName(s.who, size)]))
		}
	}
	for _, s := range plotted {
		all.line(svg, s, read, highest)
	}
	fmt.Fprintln(svg, "</g>")
}

func (all results) line(svg *bytes.Buffer, s series, read figure, highest float64) {
	var points []string
	for _, size := range fleetSizes {
		value := read(all[fleetName(s.who, size)])
		if value == 0 {
			continue
		}
		x, y := xOf(size), bottom-int((bottom-top)*value/highest)
		points = append(points, fmt.Sprintf("%d,%d", x, y))
		fmt.Fprintf(svg, `<circle cx="%d" cy="%d" r="3" fill="%s"/>`+"\n", x, y, s.colour)
		if y+s.labelOffset < bottom { // Else it would lie on the axis.
			fmt.Fprintf(svg, `<text x="%d" y="%d" fill="%s">%.0f</text>`+"\n", x+8, y+s.labelOffset, s.colour, value)
		}
	}
	fmt.Fprintf(svg, `<polyline points="%s" fill="none" stroke="%s" stroke-width="2"/>`+"\n", strings.Join(points, " "), s.colour)
}

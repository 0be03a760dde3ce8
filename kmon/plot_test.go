package kmon

import (
	"bytes"
	"fmt"
	"math"
)

const (
	panelWidth, panelHeight = 300.0, 170.0
	marginLeft, marginTop   = 60.0, 64.0
	panelStepX, panelStepY  = 380.0, 245.0
	gridLines               = 4
)

// lineStyles follow benchOptions. The dashes tell the lines apart without colour.
var lineStyles = []struct{ colour, dashes string }{
	{"#555555", "none"}, {"#0072b2", "7 3"}, {"#d55e00", "2 3"}, {"#009e73", "9 3 2 3"}, {"#cc79a7", "none"},
}

type figure struct {
	title string
	value func(measurement) float64
}

var figures = []figure{
	{"heap, MB", func(m measurement) float64 { return m.heap / 1e6 }},
	{"CPU time, ns a tuple", func(m measurement) float64 { return float64(m.perTuple.Nanoseconds()) }},
}

// plot draws each figure of each query against k, as SVG.
func plot(all []measurement) []byte {
	var svg bytes.Buffer
	fmt.Fprintln(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="780" height="540" font-family="sans-serif" font-size="12">`)
	fmt.Fprintln(&svg, `<rect width="100%" height="100%" fill="white"/>`)
	for i, option := range benchOptions {
		x := marginLeft + 130*float64(i)
		drawLine(&svg, i, fmt.Sprintf("%g,20 %g,20", x, x+36))
		fmt.Fprintf(&svg, `<text x="%g" y="24">%s</text>`+"\n", x+42, option.name)
	}
	for row, f := range figures {
		for column, query := range benchQueries {
			fmt.Fprintf(&svg, `<g transform="translate(%g %g)">`+"\n", marginLeft+panelStepX*float64(column), marginTop+panelStepY*float64(row))
			drawPanel(&svg, all, query.name, f)
			fmt.Fprintln(&svg, "</g>")
		}
	}
	fmt.Fprintln(&svg, "</svg>")
	return svg.Bytes()
}

func drawLine(svg *bytes.Buffer, option int, points string) {
	style := lineStyles[option]
	fmt.Fprintf(svg, `<polyline points="%s" fill="none" stroke="%s" stroke-width="2" stroke-dasharray="%s"/>`+"\n", points, style.colour, style.dashes)
}

func drawPanel(svg *bytes.Buffer, all []measurement, query string, f figure) {
	var highest float64
	for _, m := range all {
		highest = max(highest, f.value(m))
	}
	unit := math.Pow(10, math.Floor(math.Log10(highest/gridLines))) / 2
	top := gridLines * unit * math.Ceil(highest/gridLines/unit)
	least, greatest := float64(all[0].k), float64(all[len(all)-1].k)
	x := func(k int) float64 { return panelWidth * math.Log(float64(k)/least) / max(math.Log(greatest/least), 1) }
	y := func(value float64) float64 { return panelHeight * (1 - value/top) }

	fmt.Fprintf(svg, `<text y="-12" font-weight="bold">%s: %s</text>`+"\n", query, f.title)
	fmt.Fprintf(svg, `<text x="%g" y="%g" text-anchor="middle">k, with %d packets in the window</text>`+"\n", panelWidth/2, panelHeight+36, packetsPerWindow)
	for i := range gridLines + 1 {
		value := top * float64(i) / gridLines
		fmt.Fprintf(svg, `<path d="M0 %.1fh%g" stroke="#ddd"/><text x="-8" y="%.1f" text-anchor="end">%g</text>`+"\n", y(value), panelWidth, y(value)+4, value)
	}
	for i, option := range benchOptions {
		points := ""
		for _, m := range all {
			if m.query != query || m.constraints != option.name {
				continue
			}
			if points += fmt.Sprintf("%.1f,%.1f ", x(m.k), y(f.value(m))); i == 0 {
				fmt.Fprintf(svg, `<text x="%.1f" y="%g" text-anchor="middle">%d</text>`+"\n", x(m.k), panelHeight+18, m.k)
			}
		}
		drawLine(svg, i, points)
	}
}

package main

import (
	"fmt"
	"html"
	"io"
	"os"
	"strings"

	"github.com/go-json-experiment/json"
)

// chart draws a saved report as SVG bars. Each workload has its own linear scale, from zero.
func chart(file string, out io.Writer) error {
	data, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	var r report
	if err := json.Unmarshal(data, &r); err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	const width, left, span, line = 760, 130, 490, 20
	var body strings.Builder
	y := 0
	text := func(x float64, style, s string) {
		fmt.Fprintf(&body, `<text x="%.0f" y="%d" %s>%s</text>`+"\n", x, y, style, html.EscapeString(s))
	}
	for _, x := range r.Rows {
		y += line * 3 / 2
		text(16, `font-weight="600"`, x.Workload+", "+x.Unit)
		longest := 1.0
		for _, c := range x.Cells {
			longest = max(longest, c.Median)
		}
		for _, name := range r.Gateways {
			c := x.Cells[name]
			if c == nil {
				continue
			}
			y += line
			length, color := max(1, span*c.Median/longest), "#9aa4b1"
			if name == "finis" {
				color = "#1f6feb"
			}
			text(left-8, `text-anchor="end"`, name)
			fmt.Fprintf(
				&body,
				`<rect x="%d" y="%d" width="%.1f" height="14" fill="%s"/>`+"\n",
				left,
				y-12,
				length,
				color,
			)
			text(left+length+6, "", c.text())
		}
	}
	y += line / 2
	for _, note := range []string{"Shorter is better. " + r.Machine, r.Settings} {
		y += line
		text(16, `font-size="11" fill="#59636e"`, note)
	}
	_, err = fmt.Fprintf(
		out,
		`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="13">
<title>The cost of each gateway, by workload</title>
<rect width="100%%" height="100%%" fill="#fff"/>
%s</svg>
`,
		width,
		y+line,
		&body,
	)
	return err
}

package main

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// addedUnit marks a difference from a direct connection, which may be zero or less and so has no ratio.
const addedUnit = "µs added"

// A report is a run's outcome, as -json writes it.
type report struct {
	Machine       string    `json:"machine"`
	Settings      string    `json:"settings"`
	Gateways      []string  `json:"gateways"`
	Rows          []*row    `json:"rows"`
	Failures      []failure `json:"failures"`
	PlainDecodeUS float64   `json:"plain_decode_us,omitzero"`
}

type row struct {
	Workload string `json:"workload"`
	Unit     string `json:"unit"`
	Baseline string `json:"baseline,omitempty"` // the row that ratios refer to
	// Without a Baseline, the gateway in this row that they refer to.
	Yardstick string           `json:"yardstick"`
	Target    float64          `json:"target,omitzero"`
	Cells     map[string]*cell `json:"gateways"`
}

type cell struct {
	Median   float64   `json:"median"`
	Ratio    float64   `json:"ratio,omitzero"`
	Samples  []float64 `json:"samples"`
	Upstream string    `json:"upstream"` // the protocol that reached the provider
}

type failure struct {
	Workload string `json:"workload"`
	Gateway  string `json:"gateway"`
	Error    string `json:"error"`
}

func (r *report) failed(w workload, gateway string) bool {
	return slices.ContainsFunc(r.Failures, func(f failure) bool { return f.Workload == w.name && f.Gateway == gateway })
}

func (r *report) row(name string) *row {
	if i := slices.IndexFunc(r.Rows, func(x *row) bool { return x.Workload == name }); i >= 0 {
		return r.Rows[i]
	}
	return nil
}

func (r *report) add(w workload, gateway, upstream string, readings []reading) {
	for _, got := range readings {
		x := r.row(w.name + got.suffix)
		if x == nil {
			x = &row{w.name + got.suffix, got.unit, w.baseline, w.yardstick(), w.target, map[string]*cell{}}
			r.Rows = append(r.Rows, x)
		}
		if x.Cells[gateway] == nil {
			x.Cells[gateway] = &cell{Upstream: upstream}
		}
		c := x.Cells[gateway]
		c.Samples = append(c.Samples, got.value)
		c.Median = quantile(c.Samples, 0.5)
	}
}

// conclude drops the figures of a gateway that gave a wrong answer, and works out the ratios.
func (r *report) conclude() {
	for _, f := range r.Failures {
		for _, x := range r.Rows {
			if name, _, _ := strings.Cut(x.Workload, " "); name == f.Workload {
				delete(x.Cells, f.Gateway)
			}
		}
	}
	for _, x := range r.Rows {
		for name, c := range x.Cells {
			base := x.Cells[x.Yardstick]
			if other := r.row(x.Baseline); other != nil {
				base = other.Cells[name]
			}
			if base != nil && x.Unit != addedUnit {
				c.Ratio = c.Median / base.Median
			}
		}
	}
}

func (r *report) print(out io.Writer) error {
	fmt.Fprintf(out, "%s\n%s\n\n", r.Machine, r.Settings)
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintf(table, "workload\tunit\t%s\tfinis's target\n", strings.Join(r.Gateways, "\t"))
	for _, x := range r.Rows {
		fmt.Fprintf(table, "%s\t%s\t", x.Workload, x.Unit)
		for _, name := range r.Gateways {
			fmt.Fprintf(table, "%s\t", x.Cells[name].text())
		}
		fmt.Fprintln(table, x.verdict())
	}
	if r.PlainDecodeUS > 0 {
		fmt.Fprintf(table, "\nA plain decode of the pairs' agent request takes %.0f µs.\n", r.PlainDecodeUS)
	}
	for _, f := range r.Failures {
		fmt.Fprintf(table, "%s failed %s: %s\n", f.Gateway, f.Workload, f.Error)
	}
	return table.Flush()
}

func (c *cell) text() string {
	switch {
	case c == nil:
		return "-"
	case c.Ratio == 0 && math.Abs(c.Median) < 20:
		return fmt.Sprintf("%.2f", c.Median)
	case c.Ratio == 0:
		return fmt.Sprintf("%.0f", c.Median)
	}
	return fmt.Sprintf("%.0f (%.2f×)", c.Median, c.Ratio)
}

func (x *row) verdict() string {
	if x.Target == 0 {
		return ""
	}
	against := x.Yardstick
	if x.Baseline != "" {
		against = x.Baseline[strings.LastIndex(x.Baseline, "/")+1:]
	}
	finis := cmp.Or(x.Cells["finis"], new(cell))
	target, got := fmt.Sprintf("%g× %s", x.Target, against), finis.Ratio
	if x.Unit == roundTripUnit {
		target, got = fmt.Sprint(x.Target), finis.Median
	}
	switch {
	case got == 0:
		return target
	case got <= x.Target:
		return target + ": met"
	}
	return target + ": MISSED"
}

func (r *report) save(file string) error {
	if file == "" {
		return nil
	}
	data, err := json.Marshal(r, json.Deterministic(true), jsontext.WithIndent("  "))
	if err != nil {
		return err
	}
	return os.WriteFile(file, append(data, '\n'), 0o644)
}

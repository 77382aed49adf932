package bench_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"klamm/test/harness"
)

// The tables of the report.
const (
	flowTable    = "Writing and reading"
	requestTable = "Commits and transactions"
	choreTable   = "Background work"
)

// result is every round of one row on one side.
type result struct {
	table, title string
	kind         harness.Kind
	samples      []sample
}

var results []*result

func find(table, title string, kind harness.Kind) *result {
	i := slices.IndexFunc(results, func(r *result) bool { return r.table == table && r.title == title && r.kind == kind })
	if i < 0 {
		return nil
	}
	return results[i]
}

func note(table, title string, kind harness.Kind, s sample) {
	if find(table, title, kind) == nil {
		results = append(results, &result{table: table, title: title, kind: kind})
	}
	slices.Sort(s.latencies)
	r := find(table, title, kind)
	r.samples = append(r.samples, s)
}

// column is one figure of a sample.
type column struct {
	heading       string
	of            func(sample) float64
	lowerIsBetter bool
}

func percentile(share float64) func(sample) float64 {
	return func(s sample) float64 {
		return float64(s.latencies[int(share*float64(len(s.latencies)))]) / float64(time.Millisecond)
	}
}

var (
	rate       = column{"a second", func(s sample) float64 { return float64(s.count) / s.wall.Seconds() }, false}
	megabytes  = column{"MB/s", func(s sample) float64 { return float64(s.bytes) / 1e6 / s.wall.Seconds() }, false}
	median     = column{"p50 ms", percentile(0.5), true}
	tail       = column{"p99 ms", percentile(0.99), true}
	cpuSeconds = column{"CPU s", func(s sample) float64 { return s.cpu.Seconds() }, true}
	perCPU     = column{"a CPU-second", func(s sample) float64 { return float64(s.count) / s.cpu.Seconds() }, false}
	mbPerCPU   = column{"MB a CPU-second", func(s sample) float64 { return float64(s.bytes) / 1e6 / s.cpu.Seconds() }, false}
	seconds    = column{"seconds", func(s sample) float64 { return s.wall.Seconds() }, true}
	resident   = column{"resident MB", func(s sample) float64 { return float64(s.resident) / 1e6 }, true}
)

var columns = map[string][]column{
	flowTable:    {rate, megabytes, median, tail, cpuSeconds, perCPU, resident},
	requestTable: {rate, median, tail, cpuSeconds, perCPU},
	choreTable:   {seconds, megabytes, cpuSeconds, mbPerCPU},
}

// figure returns the median of the rounds, and half their range as a share of it.
func (r *result) figure(c column) (value, spread float64) {
	var values []float64
	for _, s := range r.samples {
		values = append(values, c.of(s))
	}
	slices.Sort(values)
	value = (values[(len(values)-1)/2] + values[len(values)/2]) / 2
	return value, (values[len(values)-1] - values[0]) / 2 / value
}

func number(value float64) string {
	switch {
	case value >= 1e6:
		return fmt.Sprintf("%.2f M", value/1e6)
	case value >= 1e4:
		return fmt.Sprintf("%.1f k", value/1e3)
	case value >= 100:
		return fmt.Sprintf("%.0f", value)
	}
	return fmt.Sprintf("%.2f", value)
}

func printLine(cells []string) { fmt.Println("| " + strings.Join(cells, " | ") + " |") }

// printReport prints Markdown. An advantage above 1 is Klamm's.
func printReport() {
	for _, table := range []string{flowTable, requestTable, choreTable} {
		if !slices.ContainsFunc(results, func(r *result) bool { return r.table == table }) {
			continue
		}
		fmt.Printf("\n### %s\n\n", table)
		headings := []string{"Work", "Broker"}
		for _, c := range columns[table] {
			headings = append(headings, c.heading)
		}
		printLine(headings)
		printLine(slices.Repeat([]string{"---"}, len(headings)))
		for _, r := range results {
			if r.table == table {
				r.print()
			}
		}
	}
}

func (r *result) print() {
	klamm := find(r.table, r.title, harness.Klamm)
	cells, advantages := []string{r.title, "Klamm"}, []string{"", "advantage"}
	if r.kind == harness.Java && klamm != nil {
		cells[0] = ""
	}
	if r.kind == harness.Java {
		cells[1] = "Kafka"
	}
	for _, c := range columns[r.table] {
		value, spread := r.figure(c)
		cell := number(value)
		if len(r.samples) > 1 && (c.heading == perCPU.heading || c.heading == columns[r.table][0].heading) {
			cell += fmt.Sprintf(" ±%.0f%%", 100*spread)
		}
		cells = append(cells, cell)
		if klamm == nil {
			continue
		}
		ours, _ := klamm.figure(c)
		advantage := ours / value
		if c.lowerIsBetter {
			advantage = value / ours
		}
		advantages = append(advantages, fmt.Sprintf("**%.2f×**", advantage))
	}
	if printLine(cells); r.kind == harness.Java && klamm != nil {
		printLine(advantages)
	}
}

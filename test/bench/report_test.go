package bench_test

import (
	"fmt"
	"slices"
	"strings"
)

// table is a part of the report. Each line compares one figure of its subject
// with the same figure of something else.
type table struct {
	heading, subject, other string
	ratio                   string // What subject ÷ other is called, or its inverse where less is better.
}

func besideKafka(heading string) table { return table{heading, "Klamm", "Kafka", "Advantage"} }

var (
	flowTable    = besideKafka("Writing and reading")
	latencyTable = besideKafka("Latency")
	clusterTable = besideKafka("Memory, starts and failures")
	requestTable = besideKafka("Commits and transactions")
	choreTable   = besideKafka("Background work")
	limitTable   = table{"Beside the machine's limit", "Klamm", "Bare loop", "Share"}
	growthTable  = table{"Growth", "Larger", "Smaller", "Ratio"}
	costTable    = table{"What features cost", "With", "Without", "Ratio"}
	fleetTable   = table{heading: "A controller of 200 brokers and 200,000 partitions", subject: "Klamm"}
)

// line is every round of one figure of one kind of work.
type line struct {
	in    table
	title string
	figure
	values map[string][]float64 // By column.
}

var lines []*line

func findLine(in table, title, figureName string) *line {
	i := slices.IndexFunc(lines, func(l *line) bool { return l.in == in && l.title == title && l.name == figureName })
	if i < 0 {
		return nil
	}
	return lines[i]
}

// reporter is note with its table and column settled.
type reporter func(title string, s sample, figures ...figure)

// note records a round in a column of a table.
func note(in table, title, column string, s sample, figures ...figure) {
	for _, f := range figures {
		l := findLine(in, title, f.name)
		if l == nil {
			l = &line{in, title, f, map[string][]float64{}}
			lines = append(lines, l)
		}
		l.values[column] = append(l.values[column], f.of(s))
	}
}

// summary returns the median of the rounds, and half their range as a share of it.
func (l *line) summary(column string) (value, spread float64) {
	values := slices.Sorted(slices.Values(l.values[column]))
	value = (values[(len(values)-1)/2] + values[len(values)/2]) / 2
	return value, (values[len(values)-1] - values[0]) / 2 / value
}

// advantage is above 1 if the subject does better. It is 0 if a column is missing.
func (l *line) advantage() float64 {
	if len(l.values[l.in.subject]) == 0 || len(l.values[l.in.other]) == 0 {
		return 0
	}
	ours, _ := l.summary(l.in.subject)
	theirs, _ := l.summary(l.in.other)
	if l.lowerIsBetter {
		return theirs / ours
	}
	return ours / theirs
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
	return fmt.Sprintf("%.3g", value)
}

func (l *line) cell(column string) string {
	if len(l.values[column]) == 0 {
		return ""
	}
	value, spread := l.summary(column)
	if len(l.values[column]) == 1 {
		return number(value)
	}
	return fmt.Sprintf("%s ±%.0f%%", number(value), 100*spread)
}

func (l *line) verdict() (ratio, goal string) {
	advantage := l.advantage()
	if advantage > 0 {
		ratio = "**" + number(advantage) + "×**"
	}
	if l.goal > 0 {
		goal = number(l.goal) + "×"
	}
	if advantage > 0 && advantage < l.goal {
		goal += ", missed"
	}
	return ratio, goal
}

// printReport prints Markdown, with the tables in the order of their first rounds.
func printReport() {
	var printed []table
	for _, l := range lines {
		if !slices.Contains(printed, l.in) {
			printed = append(printed, l.in)
			l.in.print()
		}
	}
}

func (t table) print() {
	printCells := func(cells ...string) {
		if t.other == "" {
			cells = cells[:3]
		}
		fmt.Println("| " + strings.Join(cells, " | ") + " |")
	}
	fmt.Printf("\n## %s\n\n", t.heading)
	printCells("Work", "Figure", t.subject, t.other, t.ratio, "Goal")
	printCells(slices.Repeat([]string{"---"}, 6)...)
	var previous string
	for _, l := range lines {
		if l.in != t {
			continue
		}
		title := l.title
		if title == previous {
			title = ""
		}
		previous = l.title
		ratio, goal := l.verdict()
		printCells(title, l.name, l.cell(t.subject), l.cell(t.other), ratio, goal)
	}
}

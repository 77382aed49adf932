package main

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"klamm/test/harness"
)

// sample holds one round's figure for each column of a table.
type sample []float64

func (s sample) String() string {
	figures := make([]string, len(s))
	for i, x := range s {
		figures[i] = figure(x)
	}
	return strings.Join(figures, " | ")
}

// table prints Markdown, a row at a time.
type table struct {
	title   string
	columns []string
	begun   bool
}

func (t *table) add(row string, samples map[harness.Kind][]sample) {
	if !t.begun {
		t.begun = true
		fmt.Printf("\n%s\n\n| Row | Broker | %s |\n| --- | --- |%s\n",
			t.title, strings.Join(t.columns, " | "), strings.Repeat(" ---: |", len(t.columns)))
	}
	medians := map[harness.Kind]sample{}
	for _, kind := range []harness.Kind{harness.Klamm, harness.Java} {
		if samples[kind] == nil {
			continue
		}
		var cells []string
		for column := range t.columns {
			median, cell := summarize(samples[kind], column)
			medians[kind], cells = append(medians[kind], median), append(cells, cell)
		}
		fmt.Printf("| %s | %s | %s |\n", row, sideNames[kind], strings.Join(cells, " | "))
		row = ""
	}
	if len(medians) == 2 {
		ratios := medians[harness.Klamm]
		for column := range ratios {
			ratios[column] /= medians[harness.Java][column]
		}
		fmt.Printf("| | Klamm ÷ Kafka | %s |\n", ratios)
	}
}

func summarize(samples []sample, column int) (median float64, cell string) {
	var figures []float64
	for _, s := range samples {
		figures = append(figures, s[column])
	}
	slices.Sort(figures)
	last := len(figures) - 1
	median = (figures[last/2] + figures[(last+1)/2]) / 2
	if last == 0 {
		return median, figure(median)
	}
	return median, fmt.Sprintf("%s ±%.0f%%", figure(median), 50*(figures[last]-figures[0])/median)
}

func figure(x float64) string {
	format := "%.0f"
	if x < 10 {
		format = "%.2f"
	} else if x < 100 {
		format = "%.1f"
	}
	return message.NewPrinter(language.English).Sprintf(format, x)
}

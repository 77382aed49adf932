package bench_test

import (
	"bytes"
	"html/template"
	"math"
	"os"
)

// The chart has a bar for each figure that has a goal beside Kafka, on a
// logarithmic scale, since the advantages run from 1 to over 100.
const (
	chartOrigin    = 560 // Where 1× lies.
	chartDecade    = 150
	chartRowHeight = 20
)

var chart = template.Must(template.New("").Parse(`<svg xmlns="http://www.w3.org/2000/svg" width="980" height="{{.Height}}" font-family="sans-serif" font-size="12">
<rect width="100%" height="100%" fill="#fff"/>
<text x="10" y="22" font-size="15" font-weight="bold">Klamm's advantage over Kafka 3.9.2; a black mark is the goal</text>
{{range .Grid}}<path d="M{{.X}} 48V{{$.Height}}" stroke="#ccc"/><text x="{{.X}}" y="44" text-anchor="middle" fill="#555">{{.Label}}</text>
{{end}}{{range .Bars}}<g transform="translate(0 {{.Y}})"><text x="520" y="4" text-anchor="end">{{.Label}}</text><path d="M{{$.Origin}} 0H{{.End}}" stroke="{{if .Met}}#1a7f64{{else}}#d9822b{{end}}" stroke-width="13"/><path d="M{{.Goal}} -9V9" stroke="#000" stroke-width="2"/><text x="{{.ValueAt}}" y="4">{{.Value}}×</text></g>
{{end}}</svg>
`))

func chartX(advantage float64) int { return chartOrigin + int(chartDecade*math.Log10(advantage)) }

func drawChart(path string) error {
	if path == "" {
		return nil
	}
	type gridLine struct {
		X     int
		Label string
	}
	type bar struct {
		Label, Value          string
		Y, End, Goal, ValueAt int
		Met                   bool
	}
	picture := struct {
		Origin, Height int
		Grid           []gridLine
		Bars           []bar
	}{Origin: chartOrigin, Height: 62}
	for _, at := range []float64{1, 2, 5, 10, 20, 50, 100} {
		picture.Grid = append(picture.Grid, gridLine{chartX(at), number(at) + "×"})
	}
	for _, l := range lines {
		if advantage := l.advantage(); l.in.other == "Kafka" && l.goal > 1 && advantage > 0 {
			picture.Bars = append(picture.Bars, bar{
				Label: l.title + ": " + l.name, Value: number(advantage), Met: advantage >= l.goal,
				Y: picture.Height, End: chartX(advantage), Goal: chartX(l.goal), ValueAt: chartX(max(advantage, l.goal)) + 6,
			})
			picture.Height += chartRowHeight
		}
	}
	var svg bytes.Buffer
	if err := chart.Execute(&svg, picture); err != nil {
		return err
	}
	return os.WriteFile(path, svg.Bytes(), 0o600)
}

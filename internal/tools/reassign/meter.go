package reassign

import (
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"klamm/internal/tools/internal/cli"
)

// lineInterval spaces the progress lines where there is no terminal for a bar.
const lineInterval = 10 * time.Second

// meter shows how much has been copied, and how long the rest will take.
type meter struct {
	total, copied int64

	out             io.Writer
	start, lastLine time.Time
	copiedAtStart   int64 // By an earlier run, at a rate that is not known.

	screen *mpb.Progress // Nil without a terminal.
	bar    *mpb.Bar
	label  atomic.Pointer[string] // The screen's goroutine reads it.
}

func newMeter(cmd *cobra.Command, total int64) *meter {
	m := &meter{total: total, out: cmd.OutOrStdout()}
	if total > 0 && cli.Interactive(cmd.InOrStdin(), m.out) {
		m.label.Store(new(""))
		m.screen = mpb.New(mpb.WithOutput(m.out), mpb.WithWidth(40))
		m.bar = m.screen.AddBar(0, mpb.AppendDecorators(decor.Any(func(decor.Statistics) string { return *m.label.Load() })))
		m.bar.SetTotal(total, false) // The job ends the bar: a move outlasts its last byte.
		m.out = m.screen
	}
	return m
}

func (m *meter) say(line string) { fmt.Fprintln(m.out, line) }

func (m *meter) show(now time.Time) {
	if m.start.IsZero() {
		m.start, m.lastLine, m.copiedAtStart = now, now, m.copied
	}
	switch {
	case m.screen != nil:
		m.label.Store(new(m.describe(now)))
		m.bar.SetCurrent(m.copied)
	case m.total > 0 && now.Sub(m.lastLine) >= lineInterval:
		m.lastLine = now
		m.say(m.describe(now))
	}
}

func (m *meter) describe(now time.Time) string {
	text := fmt.Sprintf("Copied %s of %s (%d%%)", size(m.copied), size(m.total), m.copied*100/m.total)
	if seen := m.copied - m.copiedAtStart; seen > 0 && m.copied < m.total {
		left := time.Duration(float64(now.Sub(m.start)) * float64(m.total-m.copied) / float64(seen))
		text += fmt.Sprintf(", about %v left", left.Round(time.Second))
	}
	return text
}

func (m *meter) close() {
	if m.screen != nil {
		m.bar.Abort(false)
		m.screen.Wait()
	} else if m.total > 0 {
		m.say(m.describe(time.Now()))
	}
}

func size(bytes int64) string { return fmt.Sprintf("% .1f", decor.SizeB1024(bytes)) }

package groups

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"klamm/kafka"
)

// targetFlags are the ways to say where offsets go. A reset takes exactly one.
var targetFlags = []string{"to-earliest", "to-latest", "to-current", "to-offset", "shift-by", "to-datetime", "by-duration", "from-file"}

// target is where a reset moves offsets to.
type target struct {
	flag                     string // One of targetFlags.
	offset, shift            int64
	datetime, duration, path string

	time kafka.Timestamp // From datetime or duration.
	file offsetsFile     // From path.
}

func (to *target) addFlags(flags *pflag.FlagSet) {
	flags.Bool("to-earliest", false, "reset to the oldest record")
	flags.Bool("to-latest", false, "reset to after the newest record")
	flags.Bool("to-current", false, "keep the offsets, and give a partition that has none the latest")
	flags.Int64Var(&to.offset, "to-offset", 0, "reset to this `offset`")
	flags.Int64Var(&to.shift, "shift-by", 0, "move by this `number` of offsets; a negative one goes back")
	flags.StringVar(&to.datetime, "to-datetime", "", "reset to a `time`, as 2025-01-31T08:00:00.000, in UTC unless +01:00 or the like follows")
	flags.StringVar(&to.duration, "by-duration", "", "reset to this `duration` ago, as P1DT2H30M or PT10S")
	flags.StringVar(&to.path, "from-file", "", "reset to the offsets in a CSV `file`, as --export prints it")
}

// read makes sense of the chosen flag's value.
func (to *target) read(now time.Time) (err error) {
	var at time.Time
	switch to.flag {
	case "from-file":
		to.file, err = readOffsetsFile(to.path)
		return err
	case "to-datetime":
		at, err = parseDatetime(to.datetime)
	case "by-duration":
		at, err = subtractDuration(now, to.duration)
	}
	to.time = max(0, kafka.TimestampOf(at)) // Negative times mean other things to a broker.
	return err
}

func parseDatetime(text string) (time.Time, error) {
	for _, zone := range []string{"", "Z07:00", "Z0700", "Z07"} {
		if at, err := time.Parse("2006-01-02T15:04:05"+zone, text); err == nil {
			return at, nil
		}
	}
	return time.Time{}, fmt.Errorf("--to-datetime %s: want a time like 2025-01-31T08:00:00.000, or 2025-01-31T08:00:00.000+01:00", text)
}

// isoDuration is the part of ISO 8601 that Java takes, which has no months or years.
var isoDuration = regexp.MustCompile(`^P(?:(\d+)D)?(?:T(?:(\d+)H)?(?:(\d+)M)?(?:(\d+(?:\.\d+)?)S)?)?$`)

func subtractDuration(at time.Time, text string) (time.Time, error) {
	parts := isoDuration.FindStringSubmatch(strings.ToUpper(text))
	if parts == nil || strings.Join(parts[1:], "") == "" {
		return at, fmt.Errorf("--by-duration %s: want days, hours, minutes and seconds, like P1DT2H30M or PT10S", text)
	}
	days, rest := "0"+parts[1]+"h", fmt.Sprintf("0%sh0%sm0%ss", parts[2], parts[3], parts[4])
	total, err := time.ParseDuration(strings.Repeat(days, 24) + rest)
	if err != nil {
		return at, fmt.Errorf("--by-duration %s is too long; use --to-earliest", text)
	}
	return at.Add(-total), nil
}

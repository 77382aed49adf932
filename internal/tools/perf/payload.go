package perf

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"strconv"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"klamm/internal/tools/internal/cli"
)

// payloads are the values of the records. None may be changed.
type payloads struct {
	next    func(index int64) []byte
	largest int
}

type payloadFlags struct {
	size            int
	file, delimiter string
	monotonic       bool
}

func (f *payloadFlags) addTo(flags *pflag.FlagSet) {
	flags.IntVar(&f.size, "record-size", 0, "each value is this many random letters")
	flags.StringVar(&f.file, "payload-file", "", "each value is drawn from this `file`")
	flags.StringVar(&f.delimiter, "payload-delimiter", `\r?\n`, "the `regex` between the file's values")
	flags.BoolVar(&f.monotonic, "payload-monotonic", false, "the values are 0, 1, 2 and so on")
}

// open prepares count values of at most limit bytes.
func (f *payloadFlags) open(cmd *cobra.Command, count int64, limit int) (payloads, error) {
	switch {
	case len(cli.Given(cmd, "record-size", "payload-file", "payload-monotonic")) != 1:
		return payloads{}, errors.New("Exactly one of --record-size, --payload-file and --payload-monotonic is required")
	case f.monotonic:
		text := func(index int64) []byte { return strconv.AppendInt(nil, index, 10) }
		return payloads{text, len(text(count))}, nil
	case cmd.Flags().Changed("payload-file"):
		return f.fromFile(cmd, limit)
	case f.size < 0 || f.size > limit:
		return payloads{}, fmt.Errorf("--record-size %d: want 0 to %d, or a larger max.request.size", f.size, limit)
	}
	return randomLetters(f.size, count), nil
}

// randomLetters draws the letters beforehand, so that the test does not measure
// the drawing. They repeat, but too far apart for a batch to compress better.
func randomLetters(size int, count int64) payloads {
	distinct := min(count, int64(max(1, 8*megabyte/max(size, 1))))
	letters := make([]byte, int(distinct)*size)
	for i := range letters {
		letters[i] = 'A' + byte(rand.IntN(26))
	}
	return payloads{func(index int64) []byte { return letters[int(index%distinct)*size:][:size] }, size}
}

func (f *payloadFlags) fromFile(cmd *cobra.Command, limit int) (payloads, error) {
	delimiter, err := regexp.Compile(f.delimiter)
	if err != nil {
		return payloads{}, fmt.Errorf("--payload-delimiter: %w", err)
	}
	path, err := filepath.Abs(f.file)
	if err != nil {
		return payloads{}, err
	}
	fmt.Fprintln(cmd.OutOrStdout(), "Reading payloads from:", path)
	text, err := cli.ReadText(path)
	if err != nil {
		return payloads{}, err
	}
	pieces := delimiter.Split(string(text), -1)
	for len(pieces) > 0 && pieces[len(pieces)-1] == "" {
		pieces = pieces[:len(pieces)-1]
	}
	if len(pieces) == 0 {
		return payloads{}, fmt.Errorf("%s holds no payloads", path)
	}
	values, largest := make([][]byte, len(pieces)), 0
	for i, piece := range pieces {
		if len(piece) > limit {
			return payloads{}, fmt.Errorf("payload %d of %s has %d bytes, and max.request.size allows %d", i+1, path, len(piece), limit)
		}
		values[i], largest = []byte(piece), max(largest, len(piece))
	}
	fmt.Fprintln(cmd.OutOrStdout(), "Number of messages read:", len(values))
	return payloads{func(int64) []byte { return values[rand.IntN(len(values))] }, largest}, nil
}

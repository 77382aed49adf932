// Package dumplog is kafka-dump-log.sh: it prints a partition's files, and checks
// its indexes against its batches. It only reads, so a broker may be running.
package dumplog

import (
	"bufio"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"klamm/internal/logfile"
	"klamm/internal/tools/internal/cli"
)

type tool struct {
	files                      string
	deep, data, skipMetadata   bool
	offsets, transactions      bool
	verifyOnly, sanityOnly     bool
	maxBytes                   int64
	keyDecoder, payloadDecoder string

	out      *bufio.Writer
	decode   decoder
	findings []string // For standard error, after the file that they are about.
}

// Command returns the tool.
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "dump-log",
		Short:   "Print and verify segments, indexes and producer snapshots",
		Example: "  klamm dump-log --files orders-0/00000000000000000000.log --print-data-log",
	}
	t, flags := new(tool), cmd.Flags()
	flags.StringVar(&t.files, "files", "", "the `files` to print, with commas between them (required)")
	flags.BoolVar(&t.deep, "deep-iteration", false, "print a line for each record too")
	flags.BoolVar(&t.data, "print-data-log", false, "print each record with its key and value")
	flags.BoolVar(&t.skipMetadata, "skip-record-metadata", false, "leave out each record's offset, time and sizes")
	flags.BoolVar(&t.offsets, "offsets-decoder", false, "decode records of __consumer_offsets")
	flags.BoolVar(&t.transactions, "transaction-log-decoder", false, "decode records of __transaction_state")
	flags.BoolVar(&t.verifyOnly, "verify-index-only", false, "check an index against its segment without printing it")
	flags.BoolVar(&t.sanityOnly, "index-sanity-check", false, "check only an index's size and order")
	flags.Int64Var(&t.maxBytes, "max-bytes", math.MaxInt32, "read at most this many `bytes` of each segment")
	flags.StringVar(&t.keyDecoder, "key-decoder-class", "", "")
	flags.StringVar(&t.payloadDecoder, "value-decoder-class", "", "")
	flags.Int("max-message-size", 0, "")
	flags.Bool("cluster-metadata-decoder", false, "")
	flags.Bool("remote-log-metadata-decoder", false, "")
	cli.Retire(cmd, "key-decoder-class", "value-decoder-class", "max-message-size",
		"cluster-metadata-decoder", "remote-log-metadata-decoder")
	return cli.Tool(cmd, t.run)
}

func (t *tool) run(cmd *cobra.Command, _ []string) error {
	if err := t.configure(cmd); err != nil {
		return err
	}
	t.out = bufio.NewWriter(cmd.OutOrStdout())
	for _, path := range cli.List(t.files) {
		fmt.Fprintln(t.out, "Dumping", path)
		err := errors.Join(t.dump(path), t.out.Flush())
		for _, finding := range t.findings {
			fmt.Fprintln(cmd.ErrOrStderr(), finding)
		}
		if t.findings = nil; err != nil {
			return err
		}
	}
	return nil
}

func (t *tool) configure(cmd *cobra.Command) error {
	if err := errors.Join(cli.Require(cmd, "files"), cli.Exclude(cmd, "offsets-decoder", "transaction-log-decoder")); err != nil {
		return err
	}
	if given := cli.Given(cmd, "cluster-metadata-decoder", "remote-log-metadata-decoder"); len(given) > 0 {
		return errors.New("Klamm writes neither KRaft's metadata log nor remote log metadata; use Kafka's own kafka-dump-log.sh for those")
	}
	for _, class := range []string{t.keyDecoder, t.payloadDecoder} {
		if class != "" && !strings.HasSuffix(class, ".StringDecoder") {
			return fmt.Errorf("cannot load the Java class %s; --print-data-log prints keys and values as text", class)
		}
		t.data = t.data || class != ""
	}
	if cmd.Flags().Changed("max-message-size") {
		cli.Warn(cmd, "--max-message-size is not needed: batches of any size are read.")
	}
	switch t.decode = decodeText; {
	case t.offsets:
		t.decode, t.data = decodeOffsets, true
	case t.transactions:
		t.decode, t.data = decodeTransaction, true
	}
	return nil
}

func (t *tool) dump(path string) error {
	name, ok := logfile.ParseName(filepath.Base(path))
	switch {
	case !ok:
		t.find("Ignoring unknown file %s", path)
		return nil
	case name.Kind == logfile.Log:
		return t.dumpSegment(path, name)
	case name.Kind == logfile.Snapshot:
		return t.dumpSnapshot(path)
	case name.Kind == logfile.AbortIndex:
		return t.dumpAborts(path)
	default:
		return t.dumpIndex(path, name)
	}
}

func (t *tool) print(format string, args ...any) { fmt.Fprintf(t.out, format, args...) }

func (t *tool) find(format string, args ...any) {
	t.findings = append(t.findings, fmt.Sprintf(format, args...))
}

// Package producer is kafka-console-producer.sh: it writes each line of its
// input as a record. It fails unless every record was acknowledged.
package producer

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"klamm/internal/interrupt"
	"klamm/internal/tools/internal/cli"
	"klamm/internal/tools/internal/connect"
	"klamm/internal/tools/internal/props"
	"klamm/kafka"
)

type tool struct {
	connection       *connect.Flags
	topic            string
	sync             bool
	lineReader       string
	readerFile       string
	readerProperties []string
}

const codecFlag = "compression-codec"

// propertyFlags are the flags that only set a client property.
var propertyFlags = []struct{ flag, property, help string }{
	{codecFlag, "compression.type", "none, gzip, snappy, lz4 or zstd"},
	{"batch-size", "batch.size", "bytes in a batch"},
	{"max-partition-memory-bytes", "batch.size", "the same as --batch-size"},
	{"max-memory-bytes", "buffer.memory", "bytes that may wait to be sent"},
	{"timeout", "linger.ms", "milliseconds that a record waits for its batch to fill"},
	{"request-required-acks", "acks", "0, 1 or -1 for all"},
	{"request-timeout-ms", "request.timeout.ms", "how long to wait for a reply"},
	{"message-send-max-retries", "retries", "how often to send a record again"},
	{"retry-backoff-ms", "retry.backoff.ms", "the pause before a retry"},
	{"metadata-expiry-ms", "metadata.max.age.ms", "how often to look for new leaders and partitions"},
	{"max-block-ms", "max.block.ms", "how long to wait for the topic to exist"},
	{"socket-buffer-size", "send.buffer.bytes", "has no effect: the kernel sizes the buffer"},
}

// Command returns the tool.
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "console-producer",
		Short: "Write each line of standard input to a topic",
		Long: "Write each line of standard input to a topic.\n\n" +
			"--property takes parse.key, key.separator, parse.headers, headers.delimiter,\n" +
			"headers.separator, headers.key.separator, null.marker and ignore.error.",
		Args: cobra.ArbitraryArgs,
		Example: `  klamm console-producer --bootstrap-server localhost:9092 --topic orders
  klamm console-producer --bootstrap-server localhost:9092 --topic orders --property parse.key=true --property key.separator=:`,
	}
	t := &tool{connection: connect.ConsoleFlags(cmd, "producer").AllowBrokerList()}
	flags := cmd.Flags()
	flags.StringVar(&t.topic, "topic", "", "the topic's `name` (required)")
	flags.BoolVar(&t.sync, "sync", false, "wait for each record before reading the next")
	flags.StringArrayVar(&t.readerProperties, "property", nil, "how to read a line, as `key=value`")
	flags.StringVar(&t.readerFile, "reader-config", "", "a `file` of what --property takes")
	flags.StringVar(&t.lineReader, "line-reader", "LineMessageReader", "the reader's `class`; there is only the default")
	for _, each := range propertyFlags {
		flags.String(each.flag, "", fmt.Sprintf("%s (%s)", each.help, each.property))
	}
	flags.Lookup(codecFlag).NoOptDefVal = "gzip"
	return cli.Tool(cmd, t.run)
}

func (t *tool) run(cmd *cobra.Command, args []string) error {
	if err := cmp.Or(t.connection.Check(), takeCodec(cmd, args), cli.Require(cmd, "topic"), kafka.CheckTopicName(t.topic)); err != nil {
		return err
	}
	if !strings.HasSuffix(t.lineReader, "LineMessageReader") {
		return fmt.Errorf("--line-reader %s: Klamm's tools cannot load Java classes", t.lineReader)
	}
	readerProperties, err := props.Load(t.readerFile, t.readerProperties)
	if err != nil {
		return err
	}
	format := newLineFormat(readerProperties)
	if err := readerProperties.Finish(cmd); err != nil {
		return err
	}
	out, err := t.connect(cmd)
	if err != nil {
		return err
	}
	defer out.Close()

	// A read cannot be interrupted, so on a signal it is left to end with the
	// process, and what has been read is still delivered.
	interrupted, restoreSignals := interrupt.Context(cmd.Context())
	read := make(chan error, 1)
	go func() { read <- t.readLines(interrupted, cmd, format, out) }()
	select {
	case err = <-read:
	case <-interrupted.Done():
	}
	restoreSignals()
	return errors.Join(err, out.finish(context.WithoutCancel(cmd.Context())))
}

// takeCodec gives --compression-codec its optional value, which the flag
// parser leaves as an argument unless "=" joins the two.
func takeCodec(cmd *cobra.Command, args []string) error {
	switch {
	case len(args) == 0:
		return nil
	case len(args) == 1 && cmd.Flags().Changed(codecFlag):
		return cmd.Flags().Set(codecFlag, args[0])
	}
	return fmt.Errorf("unexpected argument %q; records come from standard input", args[len(args)-1])
}

func (t *tool) readLines(ctx context.Context, cmd *cobra.Command, format lineFormat, out *sender) error {
	lines := bufio.NewScanner(cmd.InOrStdin())
	lines.Buffer(nil, int(out.Settings.MaxRecordBytes))
	prompt := cli.Interactive(cmd.InOrStdin(), cmd.OutOrStdout())
	for number := 1; ctx.Err() == nil; number++ {
		if prompt {
			fmt.Fprint(cmd.OutOrStdout(), ">")
		}
		if !lines.Scan() {
			if errors.Is(lines.Err(), bufio.ErrTooLong) {
				return fmt.Errorf("line %d is longer than max.request.size=%d", number, out.Settings.MaxRecordBytes)
			}
			return lines.Err()
		}
		record, err := format.parse(bytes.Clone(lines.Bytes()), number)
		if err != nil {
			return err
		}
		if err := out.send(context.WithoutCancel(ctx), record, number); err != nil {
			return err
		}
	}
	return nil
}

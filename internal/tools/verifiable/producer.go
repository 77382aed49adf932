package verifiable

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"klamm/internal/interrupt"
	"klamm/internal/tools/internal/cli"
	"klamm/internal/tools/internal/connect"
	"klamm/internal/tools/internal/java"
	"klamm/internal/tools/internal/produce"
	"klamm/kafka"
)

type sendError struct {
	header
	content
	Topic     string `json:"topic"`
	Exception string `json:"exception"`
	Message   string `json:"message"`
}

type toolData struct {
	header
	Sent             int64   `json:"sent"`
	Acked            int64   `json:"acked"`
	TargetThroughput int64   `json:"target_throughput"`
	AvgThroughput    float64 `json:"avg_throughput"`
}

type producer struct {
	connection *connect.Flags

	topic, valuePrefix                                 string
	maxMessages, throughput, createTime, repeatingKeys int64

	journal *journal
	acked   atomic.Int64
}

// ProducerCommand returns kafka-verifiable-producer.sh.
func ProducerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "verifiable-producer",
		Short:   "Write rising numbers, and print the fate of each as JSON",
		Example: "  klamm verifiable-producer --bootstrap-server localhost:9092 --topic numbers --max-messages 1000",
	}
	t := &producer{connection: connect.RoleFlags(cmd, "producer").AllowBrokerList()}
	flags := cmd.Flags()
	flags.StringVar(&t.topic, "topic", "", "the topic's `name` (required)")
	flags.Int64Var(&t.maxMessages, "max-messages", -1, "stop after this many records")
	flags.Int64Var(&t.throughput, "throughput", -1, "records per second, or -1 for no limit")
	flags.Int("acks", -1, "0, 1 or -1 for all")
	flags.Int64Var(&t.createTime, "message-create-time", -1, "the first record's timestamp, in milliseconds since 1970")
	flags.StringVar(&t.valuePrefix, "value-prefix", "", "put this `number` and a dot before each value")
	flags.Int64Var(&t.repeatingKeys, "repeating-keys", 0, "give the records keys that count from 0 to below this, and again")
	return cli.Tool(cmd, t.run)
}

func (t *producer) run(cmd *cobra.Command, _ []string) error {
	if err := cmp.Or(cli.Require(cmd, "topic"), kafka.CheckTopicName(t.topic)); err != nil {
		return err
	}
	if cmd.Flags().Changed("repeating-keys") && t.repeatingKeys < 1 {
		return errors.New("--repeating-keys must be at least 1")
	}
	p, err := t.connection.Properties()
	if err != nil {
		return err
	}
	p.FromFlags(cmd, map[string]string{"acks": "acks"})
	// Each number is sent once, so that a repeat in the log is the cluster's doing.
	p.Default("retries", "0")
	p.Default("linger.ms", "0")
	settings := produce.TakeSettings(p)
	settings.OwnTimestamps = t.createTime >= 0
	out, err := produce.Connect(cmd.Context(), t.connection, p, settings)
	if err != nil {
		return err
	}
	defer out.Close()
	interrupted, restore := interrupt.Context(cmd.Context())
	defer restore()

	t.journal = newJournal(cmd.OutOrStdout())
	t.journal.print(named("startup_complete"))
	start := time.Now()
	sent := t.produce(interrupted, out, start)
	err = out.Flush(context.WithoutCancel(interrupted))
	acked := t.acked.Load()
	t.journal.print(named("shutdown_complete"))
	t.journal.print(toolData{named("tool_data"), sent, acked, t.throughput, float64(acked) / max(time.Since(start), time.Millisecond).Seconds()})
	if acked < sent {
		err = fmt.Errorf("records that were not acknowledged: %d", sent-acked)
	}
	return errors.Join(err, t.journal.failure())
}

func (t *producer) produce(interrupted context.Context, out *produce.Producer, start time.Time) (sent int64) {
	pace := cli.Pace{Start: start, PerSecond: float64(t.throughput)}
	for ; sent != t.maxMessages && t.journal.failure() == nil && pace.Wait(interrupted, sent); sent++ {
		record := &kgo.Record{Topic: t.topic}
		if t.valuePrefix != "" {
			record.Value = []byte(t.valuePrefix + ".")
		}
		record.Value = strconv.AppendInt(record.Value, sent, 10)
		if t.repeatingKeys > 0 {
			record.Key = strconv.AppendInt(nil, sent%t.repeatingKeys, 10)
		}
		if t.createTime >= 0 {
			record.Timestamp = time.UnixMilli(t.createTime).Add(time.Since(start))
		}
		// A signal cuts short the wait for the topic, but not a record's delivery.
		err := out.AwaitTopic(interrupted, t.topic)
		if err == nil {
			err = out.Send(context.WithoutCancel(interrupted), record, t.settled)
		}
		if err != nil {
			t.settled(record, err)
		}
	}
	return sent
}

func (t *producer) settled(record *kgo.Record, err error) {
	sent := content{textOrNull(record.Key), textOrNull(record.Value)}
	if err != nil {
		t.journal.print(sendError{named("producer_send_error"), sent, t.topic, "class " + java.Exception(err), err.Error()})
		return
	}
	t.acked.Add(1)
	t.journal.print(recordEvent{named("producer_send_success"), sent, position{partition{t.topic, record.Partition}, record.Offset}})
}

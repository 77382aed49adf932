package producer

import (
	"context"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"klamm/internal/tools/internal/produce"
)

// sender writes lines to one topic, and stops at the first that fails.
type sender struct {
	*produce.Producer
	topic string
	sync  bool

	errOut   io.Writer
	failures atomic.Int64
}

func (t *tool) connect(cmd *cobra.Command) (*sender, error) {
	p, err := t.connection.Properties()
	if err != nil {
		return nil, err
	}
	keyOfFlag := map[string]string{}
	for _, each := range propertyFlags {
		keyOfFlag[each.flag] = each.property
	}
	p.FromFlags(cmd, keyOfFlag)
	producer, err := produce.Connect(cmd.Context(), t.connection, p, produce.TakeSettings(p))
	if err != nil {
		return nil, err
	}
	return &sender{Producer: producer, topic: t.topic, sync: t.sync, errOut: cmd.ErrOrStderr()}, nil
}

func (s *sender) send(ctx context.Context, record *kgo.Record, line int) error {
	if s.failures.Load() > 0 {
		return fmt.Errorf("stopped before line %d", line)
	}
	record.Topic = s.topic
	err := s.Send(ctx, record, func(_ *kgo.Record, err error) {
		// Records behind a failed one fail with it, and one line says enough.
		if err != nil && s.failures.Add(1) == 1 {
			fmt.Fprintf(s.errOut, "Line %d was not written to %s: %v\n", line, s.topic, err)
		}
	})
	if err == nil && s.sync {
		return s.Flush(ctx)
	}
	return err
}

// finish waits for every record's fate.
func (s *sender) finish(ctx context.Context) error {
	if err := s.Flush(ctx); err != nil {
		return err
	}
	if failures := s.failures.Load(); failures > 0 {
		return fmt.Errorf("records that were not acknowledged: %d", failures)
	}
	return nil
}

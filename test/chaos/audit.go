package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"klamm/test/harness"
)

// auditor has each log as the last audit found it, so that the history need
// hold only what has changed.
type auditor map[string][]record

// audit reads every log from its start to its end. Nobody may be writing.
func (a auditor) audit(t harness.T, c *cluster, h *history) {
	var logs map[string][]record
	harness.Eventually(t, "all transactions to end, and the logs to be read", func() error {
		ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
		defer cancel()
		ends, err := stableEnds(ctx, c)
		if err == nil {
			logs, err = readLogs(ctx, c, ends)
		}
		return err
	})
	for name, now := range logs {
		kept := 0
		for kept < min(len(now), len(a[name])) && now[kept] == a[name][kept] {
			kept++
		}
		h.add(event{Op: opFound, Log: name, Kept: kept, Records: now[kept:]})
		a[name] = now
	}
	h.add(event{Op: opAudit})
}

// stableEnds returns where each log ends, unless a transaction is open in one.
func stableEnds(ctx context.Context, c *cluster) (map[string]int64, error) {
	stable, stableErr := c.admin.ListCommittedOffsets(ctx, loadTopics...)
	ends, endsErr := c.admin.ListEndOffsets(ctx, loadTopics...)
	if err := errors.Join(stableErr, endsErr, stable.Error(), ends.Error()); err != nil {
		return nil, err
	}
	byLog := map[string]int64{}
	for _, topic := range loadTopics {
		for partition := range partitionCount {
			name := logName(topic, partition)
			end, listed := ends.Lookup(topic, partition)
			if open, _ := stable.Lookup(topic, partition); !listed || open.Offset != end.Offset {
				return nil, fmt.Errorf("%s is stable up to %d, and ends at %d", name, open.Offset, end.Offset)
			}
			byLog[name] = end.Offset
		}
	}
	return byLog, nil
}

func readLogs(ctx context.Context, c *cluster, ends map[string]int64) (map[string][]record, error) {
	// A log may end in a marker, which the client would otherwise hide.
	client, err := kgo.NewClient(c.Options(kgo.ConsumeTopics(loadTopics...), readCommitted, kgo.KeepControlRecords(),
		kgo.FetchMaxWait(100*time.Millisecond))...)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	logs, reached := map[string][]record{}, map[string]int64{}
	for name, end := range ends {
		for reached[name] < end {
			fetches := client.PollFetches(ctx)
			if err := fetches.Err(); err != nil {
				return nil, fmt.Errorf("%s was read up to %d of %d: %w", name, reached[name], end, err)
			}
			for r := range fetches.RecordsAll() {
				found := recordsOf(r)[0]
				if reached[found.Log] = r.Offset + 1; !r.Attrs.IsControl() {
					logs[found.Log] = append(logs[found.Log], found)
				}
			}
		}
		logs[name] = append(logs[name], nil...) // An empty log is a finding too.
	}
	return logs, nil
}

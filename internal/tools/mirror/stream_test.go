package mirror

import (
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestResumePointsStopAtTheFirstGap(t *testing.T) {
	fates := []string{"yyy", "ynyn", "ny"} // By partition: was the record at offset 10, 11, ... acknowledged?
	var records []*kgo.Record
	acknowledged := make([]atomic.Bool, 9)
	for partition, fate := range fates {
		for i, letter := range fate {
			acknowledged[len(records)].Store(letter == 'y')
			records = append(records, &kgo.Record{Topic: "t", Partition: int32(partition), Offset: int64(10 + i)})
		}
	}
	want := map[string]map[int32]kgo.EpochOffset{"t": {0: {Offset: 13}, 1: {Offset: 11}, 2: {Offset: 10}}}
	require.Equal(t, want, resumePoints(records, acknowledged))
}

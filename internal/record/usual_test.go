package record

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/record/recordtest"
	"klamm/kafka"
)

// Whatever skipUsual passes over, Next accepts, and finds the same in.
func TestSkippingAgreesWithReading(t *testing.T) {
	chance, whole, partial := rand.New(rand.NewPCG(3, 4)), 0, 0
	text := func() string { return strings.Repeat("\x00", []int{0, 1, 2, 63, 64, 200}[chance.IntN(6)]) }
	for range 20_000 {
		records := make([]recordtest.Record, 1+chance.IntN(4))
		for i := range records {
			records[i] = recordtest.Record{Offset: int64(i), Time: now + chance.Int64N(9000) - 200, Key: text(), Value: text()}
		}
		batch := Batch(recordtest.Batch{Records: records, Edit: func(b *kmsg.RecordBatch) {
			for range chance.IntN(3) {
				b.Records[chance.IntN(min(len(b.Records), 8<<chance.IntN(6)))] = byte(chance.Uint32() >> chance.IntN(32))
			}
			b.Records = b.Records[:len(b.Records)-chance.IntN(8)/7]
		}}.Bytes())
		needsKey := chance.IntN(2) == 0

		var fast, slow Reader
		fast.Open(batch)
		count, latest := fast.skipUsual(needsKey)
		slow.Open(batch)
		want := kafka.NoTimestamp
		for offset := range count {
			require.True(t, slow.Next() && slow.Offset == offset && (slow.Key != nil || !needsKey), "record %d of %x", offset, batch)
			want = max(want, slow.Timestamp)
		}
		require.True(t, latest == want && len(fast.rest) == len(slow.rest) && fast.left == slow.left, "%x", batch)
		if int(count) == len(records) {
			whole++
		} else if count > 0 {
			partial++
		}
	}
	require.Greater(t, min(whole, partial), 1000)
}

package record

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/s2"
	"github.com/pierrec/lz4/v4"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/config"
	"klamm/internal/record/recordtest"
	"klamm/kafka"
)

const now = 1_000_000

var (
	allCodecs = []Codec{None, Gzip, Snappy, LZ4, Zstd}
	sample    = []recordtest.Record{
		{Offset: 0, Time: now - 5, Key: "a", Value: "first", Header: "x"},
		{Offset: 1, Time: now + 900, Value: strings.Repeat("no key ", 30_000)},
		{Offset: 2, Time: now - 70_000, Key: "tombstone"},
	}
)

func topic(t testing.TB, overrides ...string) *config.Topic {
	broker, _, err := config.FromMap(nil)
	require.NoError(t, err)
	byName := map[string]string{}
	for _, override := range overrides {
		name, value, _ := strings.Cut(override, "=")
		byName[name] = value
	}
	settings, err := broker.Topic(byName)
	require.NoError(t, err)
	return settings
}

func decode(t *testing.T, batches []byte, from int64) []recordtest.Record {
	records, _, err := recordtest.Decode(batches, from)
	require.NoError(t, err)
	return records
}

func TestEveryCodecToEveryOther(t *testing.T) {
	for _, sent := range allCodecs {
		for name, stored := range topicCodecs {
			original := recordtest.Batch{Records: sample, Codec: int16(sent), Producer: &recordtest.Producer{ID: 7, Sequence: 3}}.Bytes()
			batch, err := Check(original, 7, topic(t, "compression.type="+string(name)), now)
			require.NoError(t, err, "%v to %v", sent, stored)
			require.Equal(t, sent == stored, &batch[0] == &original[0], "only recompression copies")
			h := batch.Header()
			require.Equal(t, []any{stored, kafka.Timestamp(now + 900), int32(5)}, []any{h.Codec(), h.MaxTimestamp, h.LastSequence()})
			require.Equal(t, sample, decode(t, batch, 0))

			again, err := Check(slices.Clone(batch), 7, topic(t), now)
			require.NoError(t, err)
			require.Equal(t, batch, again)
		}
	}
}

func TestLevelsChangeTheOutput(t *testing.T) {
	chance, text := rand.New(rand.NewPCG(1, 1)), ""
	for range 5000 {
		text += fmt.Sprint("word", chance.IntN(300), " ")
	}
	for codec, levels := range map[string][2]int{"gzip": {1, 9}, "lz4": {9, 17}, "zstd": {1, 19}} {
		var sizes [2]int
		for i, level := range levels {
			settings := topic(t, "compression.type="+codec, fmt.Sprintf("compression.%s.level=%d", codec, level))
			batch, err := Check(recordtest.Batch{Records: []recordtest.Record{{Value: text}}}.Bytes(), 7, settings, now)
			require.NoError(t, err)
			require.Equal(t, text, decode(t, batch, 0)[0].Value)
			sizes[i] = len(batch)
		}
		require.Less(t, sizes[1], sizes[0], codec)
	}
}

func TestCheckRepairs(t *testing.T) {
	for _, codec := range allCodecs {
		for _, broken := range []recordtest.Batch{
			{Edit: func(b *kmsg.RecordBatch) { b.MaxTimestamp = -1 }},
			{EditRecord: func(r *kmsg.Record) { r.OffsetDelta *= 2 }},
		} {
			broken.Records, broken.Codec = sample, int16(codec)
			batch, err := Check(broken.Bytes(), 7, topic(t), now)
			require.NoError(t, err)
			require.EqualValues(t, now+900, batch.Header().MaxTimestamp)
			require.Equal(t, sample, decode(t, batch, 0))
		}
	}
}

func TestLogAppendTime(t *testing.T) {
	settings := topic(t, "message.timestamp.type=LogAppendTime", "message.timestamp.before.max.ms=1")
	batch, err := Check(recordtest.Batch{Records: sample}.Bytes(), 7, settings, now)
	require.NoError(t, err)
	for _, r := range decode(t, batch, 0) {
		require.EqualValues(t, now, r.Time)
	}
}

func TestCheckRefuses(t *testing.T) {
	good := func() []byte { return recordtest.Batch{Records: sample}.Bytes() }
	edited := func(edit func(*kmsg.RecordBatch)) []byte {
		return recordtest.Batch{Records: sample, Edit: edit}.Bytes()
	}
	patched := func(at int, with ...byte) []byte { return slices.Replace(good(), at, at+len(with), with...) }
	as := func(codec Codec, compress func([]byte) []byte) []byte {
		return edited(func(b *kmsg.RecordBatch) { b.Attributes, b.Records = int16(codec), compress(b.Records) })
	}
	bomb := func([]byte) []byte { return recordtest.Compress(make([]byte, maxExpansion+1), int16(Zstd)) }
	for name, c := range map[string]struct {
		records []byte
		want    kafka.ErrorCode
		setting []string
	}{
		"nothing":          {nil, kafka.InvalidRecord, nil},
		"cut short":        {good()[:100], kafka.InvalidRecord, nil},
		"two batches":      {append(good(), good()...), kafka.InvalidRecord, nil},
		"old magic":        {recordtest.Messages(1, 0, 0, sample[0]), kafka.InvalidRecord, nil},
		"flipped bit":      {patched(200, 0), kafka.CorruptMessage, nil},
		"unknown magic":    {patched(magicAt, 3), kafka.CorruptMessage, nil},
		"negative length":  {patched(lengthAt, 0xff), kafka.CorruptMessage, nil},
		"base offset":      {patched(7, 1), kafka.InvalidRecord, nil},
		"count":            {edited(func(b *kmsg.RecordBatch) { b.NumRecords++ }), kafka.InvalidRecord, nil},
		"too few records":  {edited(func(b *kmsg.RecordBatch) { b.NumRecords++; b.LastOffsetDelta++ }), kafka.InvalidRecord, nil},
		"too many records": {edited(func(b *kmsg.RecordBatch) { b.NumRecords--; b.LastOffsetDelta-- }), kafka.InvalidRecord, nil},
		"control":          {edited(func(b *kmsg.RecordBatch) { b.Attributes = 0x20 }), kafka.InvalidRecord, nil},
		"no sequence":      {edited(func(b *kmsg.RecordBatch) { b.ProducerID = 1 }), kafka.InvalidRecord, nil},
		"broker's time":    {edited(func(b *kmsg.RecordBatch) { b.Attributes = 0x08 }), kafka.InvalidTimestamp, nil},
		"record length":    {recordtest.Batch{Records: sample, EditRecord: func(r *kmsg.Record) { r.Length = 1 }}.Bytes(), kafka.InvalidRecord, nil},
		"unknown codec":    {as(5, slices.Clone), kafka.InvalidRecord, nil},
		"not gzip":         {as(Gzip, slices.Clone), kafka.InvalidRecord, nil},
		"s2 for snappy":    {as(Snappy, func(b []byte) []byte { return s2.Encode(nil, b) }), kafka.InvalidRecord, nil},
		"bomb":             {as(Zstd, bomb), kafka.MessageTooLarge, nil},
		"too large":        {good(), kafka.MessageTooLarge, []string{"max.message.bytes=1000"}},
		"no key":           {good(), kafka.InvalidRecord, []string{"cleanup.policy=compact"}},
		"too old":          {good(), kafka.InvalidTimestamp, []string{"message.timestamp.before.max.ms=69999"}},
		"too new":          {good(), kafka.InvalidTimestamp, []string{"message.timestamp.after.max.ms=899"}},
		"large when stored": {
			recordtest.Batch{Records: sample, Codec: 1}.Bytes(), kafka.MessageTooLarge,
			[]string{"max.message.bytes=9000", "compression.type=uncompressed"},
		},
	} {
		_, err := Check(c.records, 7, topic(t, c.setting...), now)
		require.Equal(t, c.want, kafka.CodeOf(err), "%s: %v", name, err)
	}
	_, err := Check(recordtest.Batch{Records: sample, Codec: 4}.Bytes(), 6, topic(t), now)
	require.ErrorIs(t, err, kafka.UnsupportedCompressionType)
	_, err = Check(good(), 7, topic(t, "message.timestamp.before.max.ms=70000", "message.timestamp.after.max.ms=900"), now)
	require.NoError(t, err)
}

// Whatever Check accepts, a client must be able to read.
func TestCheckSurvivesMangledRecords(t *testing.T) {
	chance, settings := rand.New(rand.NewPCG(1, 2)), topic(t)
	small := []recordtest.Record{sample[0], {Value: strings.Repeat("ab", 40)}, sample[2]}
	for i := range 1500 {
		mangle := func(b *kmsg.RecordBatch) {
			b.Records[chance.IntN(len(b.Records))] = byte(chance.Uint32())
			b.Records = b.Records[:len(b.Records)-chance.IntN(8)/7]
		}
		mangled := recordtest.Batch{Records: small, Codec: int16(allCodecs[i%5]), Edit: mangle}.Bytes()
		if batch, err := Check(mangled, 7, settings, now); err == nil {
			require.Len(t, decode(t, batch, 0), 3)
		} else {
			require.NotEqual(t, kafka.UnknownServerError, kafka.CodeOf(err))
		}
	}
}

func TestLZ4FramesOfTheLibrary(t *testing.T) {
	plain := []byte(strings.Repeat("some text, ", 20_000))
	var frame bytes.Buffer
	w := lz4.NewWriter(&frame)
	require.NoError(t, w.Apply(lz4.BlockChecksumOption(true), lz4.SizeOption(uint64(len(plain))), lz4.BlockSizeOption(lz4.Block64Kb)))
	_, err := w.Write(plain)
	require.NoError(t, err)
	require.NoError(t, w.Close())
	out := make([]byte, len(plain))
	n, err := expandLZ4(out, frame.Bytes(), CurrentMagic)
	require.NoError(t, err)
	require.Equal(t, plain, out[:n])

	// The bytes that Kafka's clients write before and after the fix of KIP-57.
	require.Equal(t, []byte{4, 0x22, 0x4d, 0x18, 0x60, 0x40, 0x1a}, appendLZ4(nil, nil, 0, 9)[:7])
	require.Equal(t, []byte{4, 0x22, 0x4d, 0x18, 0x60, 0x40, 0x82}, appendLZ4(nil, nil, 1, 9)[:7])
}

// asOld returns what is left of records in an old format.
func asOld(records []recordtest.Record, magic int8) []recordtest.Record {
	records = slices.Clone(records)
	for i := range records {
		if records[i].Header = ""; magic == 0 {
			records[i].Time = -1
		}
	}
	return records
}

func TestOldFormatsConvertUp(t *testing.T) {
	for magic := range int8(2) {
		for _, codec := range allCodecs[:4] {
			messages := append(recordtest.Messages(magic, int16(codec), 0, sample[:2]...), recordtest.Messages(magic, int16(codec), 0, sample[2])...)
			batch, err := Check(messages, 2, topic(t), now)
			require.NoError(t, err)
			require.Equal(t, []any{int8(2), codec}, []any{batch.Header().Magic, batch.Header().Codec()})
			require.Equal(t, asOld(sample, magic), decode(t, batch, 0))

			messages[len(messages)-1] ^= 1
			_, err = Check(messages, 2, topic(t), now)
			require.ErrorIs(t, err, kafka.CorruptMessage)
		}
	}
}

func TestDownConvert(t *testing.T) {
	for magic := range int8(2) {
		for _, codec := range allCodecs[:4] {
			if magic == 0 && codec == LZ4 {
				continue // franz-go cannot read that dialect; its header is checked above.
			}
			batch, marker := Batch(recordtest.Batch{Records: sample, Codec: int16(codec)}.Bytes()), Marker{}.Batch(1, 0, now)
			batch.Stamp(50, 0)
			marker.Stamp(53, 0)
			converted, err := DownConvert([]byte("kept"), slices.Concat(batch, marker, batch[:70]), magic, 51)
			require.NoError(t, err)
			want := asOld(sample[1:], magic)
			want[0].Offset, want[1].Offset = 51, 52
			require.Equal(t, want, decode(t, bytes.TrimPrefix(converted, []byte("kept")), 0), "magic %d, %v", magic, codec)
		}
	}
	_, err := DownConvert(nil, recordtest.Batch{Records: sample, Codec: 4}.Bytes(), 1, 0)
	require.ErrorIs(t, err, kafka.UnsupportedCompressionType)
}

func BenchmarkCheck(b *testing.B) {
	var records []recordtest.Record
	for i := range 145 {
		value := fmt.Sprintf(`{"id":%d,"user":"%x","state":"active","region":"north","score":%f}`, i, rand.Uint64(), rand.Float64())
		records = append(records, recordtest.Record{Time: now, Key: fmt.Sprint(i), Value: value})
	}
	settings := topic(b)
	for _, codec := range allCodecs {
		b.Run(codec.String(), func(b *testing.B) {
			batch := recordtest.Batch{Records: records, Codec: int16(codec)}.Bytes()
			b.ReportAllocs()
			for b.Loop() {
				if _, err := Check(batch, 7, settings, now); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

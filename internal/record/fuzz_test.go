package record

import (
	"bytes"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"klamm/config"
	"klamm/internal/record/recordtest"
	"klamm/kafka"
)

// FuzzBatch takes bytes as a producer's records and as stored ones. With a codec
// in wrap they are compressed first, so that changes reach what a codec holds.
func FuzzBatch(f *testing.F) {
	topics := []*config.Topic{
		topic(f), topic(f, "cleanup.policy=compact", "message.timestamp.after.max.ms=1000"),
		topic(f, "compression.type=uncompressed", "message.timestamp.type=LogAppendTime"),
		topic(f, "compression.type=gzip"), topic(f, "compression.type=snappy"),
		topic(f, "compression.type=lz4"), topic(f, "compression.type=zstd"),
	}
	records := []recordtest.Record{{Time: 5, Key: "k", Value: "aaaaaaaaaaaaaaaaaaaaaaaa", Header: "h"}, {Time: 3, Key: "gone"}}
	for codec := range uint8(Zstd + 1) {
		f.Add(recordtest.Batch{Records: records, Codec: int16(codec)}.Bytes(), codec, uint8(None))
		f.Add(recordtest.Batch{Records: records, Producer: &recordtest.Producer{ID: 1, Transactional: true}}.Bytes(), codec+2, codec)
		for magic := range int8(CurrentMagic) {
			f.Add(recordtest.Messages(magic, int16(codec%4), 0, records...), codec, uint8(None))
			f.Add(recordtest.Messages(magic, 0, 0, records...), uint8(0), codec)
		}
	}
	f.Add([]byte(Marker{Commit: true}.Batch(1, 0, 7)), uint8(0), uint8(None))

	f.Fuzz(func(t *testing.T, data []byte, rules, wrap uint8) {
		data = bytes.Clone(data)
		recordtest.Reseal(data) // A checksum would stop nearly every change.
		data = wrapped(data, Codec(wrap%uint8(Zstd+1)))
		readAsStored(t, data)
		for _, version := range []int16{firstBatchVersion - 1, firstZstdVersion} {
			batch, err := Check(bytes.Clone(data), version, topics[int(rules)%len(topics)], 1000)
			if err != nil {
				require.NotEqual(t, kafka.UnknownServerError, kafka.CodeOf(err), "%v", err)
				continue
			}
			requireConsumable(t, batch)
		}
		require.Empty(t, largeTurns, "a turn at the large buffers was not given back")
	})
}

func wrapped(data []byte, codec Codec) []byte {
	var h Header
	if codec == None || h.Parse(data) != nil {
		return data
	}
	if h.Magic < CurrentMagic {
		outer := Record{Value: compress(nil, data, codec, h.Magic, defaultLevels)}
		return appendMessage(nil, &outer, h.Magic, Attributes(codec))
	}
	batch := Batch(compress(bytes.Clone(data[:HeaderSize]), data[HeaderSize:], codec, h.Magic, defaultLevels))
	be.PutUint32(batch[lengthAt:], uint32(len(batch)-prefixSize))
	batch.setMaxTimestamp(h.MaxTimestamp, h.WithCodec(codec))
	return batch
}

// readAsStored does to each batch what the broker does to those on its disk.
func readAsStored(t *testing.T, data []byte) {
	scanner := Scan(bytes.NewReader(data), 0, int64(len(data)), Skim)
	for scanner.Next() {
		batch := scanner.Batch()
		require.Equal(t, data[scanner.Position:][:scanner.Size], []byte(batch))
		var r Reader
		for r.open(batch, largeScratchSize*2); r.Next(); {
			headers := 0
			for range r.Headers() {
				headers++
			}
			require.Equal(t, r.headerCount, headers)
		}
		if errors.Is(r.Close(), errTooExpanded) {
			continue // The rest would each expand it to a gigabyte.
		}
		batch.Marker()
		_, _, _, _ = batch.FindTime(4, 0)
		_, _ = DownConvert(nil, batch, 0, 1)
	}
	if err := scanner.Close(); err != nil {
		require.IsType(t, &BadBatch{}, err)
	}
}

// requireConsumable holds an accepted batch against a client's decoder: one
// that consumers cannot read would stop them all at its offset.
func requireConsumable(t *testing.T, batch Batch) {
	require.NoError(t, batch.Verify())
	h, theirs := batch.Header(), decode(t, batch, 0)
	require.Len(t, theirs, int(h.Count))
	var r Reader
	r.Open(batch)
	defer func() { require.NoError(t, r.Close()) }()
	for i, their := range theirs {
		require.True(t, r.Next())
		require.EqualValues(t, i, r.Offset)
		require.EqualValues(t, i, their.Offset)
		require.Equal(t, their.Key, string(r.Key))
		require.Equal(t, their.Value, string(r.Value))
		require.LessOrEqual(t, r.Timestamp, h.MaxTimestamp)
	}
	if h.Codec() != Zstd {
		old, err := DownConvert(nil, batch, 1, 0)
		require.NoError(t, err)
		require.Len(t, decode(t, old, 0), len(theirs))
	}
}

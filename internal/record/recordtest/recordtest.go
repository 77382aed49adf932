// Package recordtest makes and reads batches for tests. It uses franz-go and
// nothing of package record, so that a fault there cannot cancel itself out.
package recordtest

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Record is a record as a test states it. An empty Key or Value is null.
type Record struct {
	Offset     int64 // Ignored when a batch is made.
	Time       int64
	Key, Value string
	Header     string // The value of a header named "h", if not empty.
}

// Producer is the idempotent producer of a batch.
type Producer struct {
	ID            int64
	Epoch         int16
	Sequence      int32
	Transactional bool
}

// Batch is a batch as a client would send it.
type Batch struct {
	Records  []Record
	Codec    int16 // Kafka's number for it.
	Producer *Producer
	// These change a record, or the batch, before it is encoded.
	EditRecord func(*kmsg.Record)
	Edit       func(*kmsg.RecordBatch)
}

func nullable(text string) []byte {
	if text == "" {
		return nil
	}
	return []byte(text)
}

// Bytes encodes the batch.
func (b Batch) Bytes() []byte {
	batch := kmsg.RecordBatch{
		PartitionLeaderEpoch: -1, Magic: 2, Attributes: b.Codec,
		LastOffsetDelta: int32(len(b.Records) - 1), NumRecords: int32(len(b.Records)),
		FirstTimestamp: b.Records[0].Time, MaxTimestamp: -1, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
	}
	if p := b.Producer; p != nil {
		batch.ProducerID, batch.ProducerEpoch, batch.FirstSequence = p.ID, p.Epoch, p.Sequence
		if p.Transactional {
			batch.Attributes |= 0x10
		}
	}
	for i, r := range b.Records {
		encoded := kmsg.Record{
			TimestampDelta64: r.Time - batch.FirstTimestamp, OffsetDelta: int32(i), Key: nullable(r.Key), Value: nullable(r.Value),
		}
		if r.Header != "" {
			encoded.Headers = []kmsg.Header{{Key: "h", Value: []byte(r.Header)}}
		}
		if b.EditRecord != nil {
			b.EditRecord(&encoded)
		}
		encoded.Length += int32(len(encoded.AppendTo(nil)) - 1)
		batch.Records, batch.MaxTimestamp = encoded.AppendTo(batch.Records), max(batch.MaxTimestamp, r.Time)
	}
	batch.Records = Compress(batch.Records, b.Codec)
	if b.Edit != nil {
		b.Edit(&batch)
	}
	out := batch.AppendTo(nil)
	binary.BigEndian.PutUint32(out[8:], uint32(len(out)-12))
	binary.BigEndian.PutUint32(out[17:], crc32.Checksum(out[21:], crc32.MakeTable(crc32.Castagnoli)))
	return out
}

var compressors = func() (all [5]kgo.Compressor) {
	for i, codec := range []kgo.CompressionCodec{kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()} {
		all[i+1], _ = kgo.DefaultCompressor(codec) // It fails only for an unknown codec.
	}
	return all
}()

// Compress compresses as franz-go's producer does.
func Compress(plain []byte, codec int16) []byte {
	if codec == 0 {
		return plain
	}
	out, _ := compressors[codec].Compress(new(bytes.Buffer), plain)
	return out
}

// Messages encodes records in one of the old formats, from an offset on.
func Messages(magic int8, codec int16, first int64, records ...Record) []byte {
	var set []byte
	latest := int64(-1)
	for i, r := range records {
		offset := first + int64(i)
		if codec != 0 && magic == 1 {
			offset = int64(i)
		}
		set, latest = append(set, message(magic, 0, offset, r.Time, nullable(r.Key), nullable(r.Value))...), max(latest, r.Time)
	}
	if codec == 0 {
		return set
	}
	return message(magic, int8(codec), first+int64(len(records)-1), latest, nil, Compress(set, codec))
}

func message(magic, codec int8, offset, time int64, key, value []byte) []byte {
	out := (&kmsg.MessageV0{Offset: offset, Attributes: codec, Key: key, Value: value}).AppendTo(nil)
	if magic == 1 {
		out = (&kmsg.MessageV1{Offset: offset, Magic: 1, Attributes: codec, Timestamp: time, Key: key, Value: value}).AppendTo(nil)
	}
	binary.BigEndian.PutUint32(out[8:], uint32(len(out)-12))
	binary.BigEndian.PutUint32(out[12:], crc32.ChecksumIEEE(out[16:]))
	return out
}

// Aborted is an aborted transaction in a fetch response.
type Aborted = kmsg.FetchResponseTopicPartitionAbortedTransaction

var decompressor = kgo.DefaultDecompressor()

// Decode reads batches as a consumer at an offset does, skipping the aborted
// transactions, and returns that consumer's next offset.
func Decode(batches []byte, from int64, aborted ...Aborted) (records []Record, next int64, err error) {
	partition := kmsg.FetchResponseTopicPartition{RecordBatches: batches, AbortedTransactions: aborted}
	options := kgo.ProcessFetchPartitionOpts{Offset: from, IsolationLevel: kgo.ReadCommitted()}
	fetched, next := kgo.ProcessFetchPartition(options, &partition, decompressor, nil)
	for _, r := range fetched.Records {
		decoded := Record{Offset: r.Offset, Time: -1, Key: string(r.Key), Value: string(r.Value)}
		if r.Attrs.TimestampType() >= 0 {
			decoded.Time = r.Timestamp.UnixMilli()
		}
		for _, header := range r.Headers {
			decoded.Header = string(header.Value)
		}
		records = append(records, decoded)
	}
	return records, next, fetched.Err
}

// Reseal corrects, in place, the checksum of each whole batch or old message.
func Reseal(batches []byte) {
	const lengthAt, oldCRCAt, magicAt, crcAt, summedFrom = 8, 12, 16, 17, 21
	for len(batches) >= summedFrom {
		size := oldCRCAt + int(binary.BigEndian.Uint32(batches[lengthAt:]))
		switch {
		case size < summedFrom || size > len(batches):
			return
		case batches[magicAt] < 2:
			binary.BigEndian.PutUint32(batches[oldCRCAt:], crc32.ChecksumIEEE(batches[magicAt:size]))
		default:
			binary.BigEndian.PutUint32(batches[crcAt:], crc32.Checksum(batches[summedFrom:size], crc32.MakeTable(crc32.Castagnoli)))
		}
		batches = batches[size:]
	}
}

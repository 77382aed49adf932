package main

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// partition is a connection to the leader of one partition. It does far less than
// a real client, so that the cores go to the brokers.
type partition struct {
	topic  string
	id     int32
	leader string
	end    int64 // The records that have been acknowledged.

	conn   net.Conn
	reader *bufio.Reader
	reply  []byte
}

// tally is the work of a round.
type tally struct {
	records, bytes int64
	latencies      []time.Duration
}

// stuck bounds a connection's life, so that a broker that hangs fails the run.
const stuck = 15 * time.Minute

func (p *partition) close() {
	if p.conn != nil {
		_ = p.conn.Close()
		p.conn = nil
	}
}

func frame(request kmsg.Request) []byte {
	return kmsg.NewRequestFormatter(kmsg.FormatterClientID("bench")).AppendRequest(nil, request, 0)
}

func (p *partition) send(frame []byte) (err error) {
	if p.conn == nil {
		if p.conn, err = net.Dial("tcp", p.leader); err != nil {
			return err
		}
		p.reader = bufio.NewReader(p.conn)
		if err := p.conn.SetDeadline(time.Now().Add(stuck)); err != nil {
			return err
		}
	}
	_, err = p.conn.Write(frame)
	return err
}

// receive reads a reply of a flexible version. Its bytes last until the next call.
func (p *partition) receive(response kmsg.Response) error {
	var prefix [4]byte
	if _, err := io.ReadFull(p.reader, prefix[:]); err != nil {
		return err
	}
	size := int(binary.BigEndian.Uint32(prefix[:]))
	p.reply = slices.Grow(p.reply[:0], size)[:size]
	if _, err := io.ReadFull(p.reader, p.reply); err != nil {
		return err
	}
	const correlationIDAndTags = 5
	return response.ReadFrom(p.reply[correlationIDAndTags:])
}

func (p *partition) call(request kmsg.Request) (kmsg.Response, error) {
	response := request.ResponseKind()
	err := p.send(frame(request))
	if err == nil {
		err = p.receive(response)
	}
	if err != nil {
		p.close()
	}
	return response, err
}

// write is a produce request that is ready to send, any number of times.
type write struct {
	frame          []byte
	records, bytes int64
}

const produceVersion = 9

func (p *partition) prepare(batch []byte) *write {
	return &write{records: field(batch, countAt), bytes: int64(len(batch)), frame: frame(&kmsg.ProduceRequest{
		Version: produceVersion, Acks: -1, TimeoutMillis: 60000,
		Topics: []kmsg.ProduceRequestTopic{{Topic: p.topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: p.id, Records: batch}}}},
	})}
}

// produce keeps up to window requests in flight, until next gives nil. Each must
// be acknowledged at the offset that follows the one before.
func (p *partition) produce(window int, next func() *write) (done tally, err error) {
	type flight struct {
		*write
		sent time.Time
	}
	inFlight := make(chan flight, window)
	response := &kmsg.ProduceResponse{Version: produceVersion}
	for w := next(); w != nil || len(inFlight) > 0; {
		if w != nil && len(inFlight) < window {
			inFlight <- flight{w, time.Now()}
			if err := p.send(w.frame); err != nil {
				return done, err
			}
			w = next()
			continue
		}
		if err := p.receive(response); err != nil {
			return done, err
		}
		oldest, answer := <-inFlight, response.Topics[0].Partitions[0]
		if answer.ErrorCode != 0 || answer.BaseOffset != p.end {
			return done, cmp.Or(kerr.ErrorForCode(answer.ErrorCode), fmt.Errorf("a write got offset %d, not %d", answer.BaseOffset, p.end))
		}
		p.end += oldest.records
		done = tally{done.records + oldest.records, done.bytes + oldest.bytes, append(done.latencies, time.Since(oldest.sent))}
	}
	return done, nil
}

// fetch reads up to 1 MiB from offset, and hands each whole batch to visit.
func (p *partition) fetch(offset int64, visit func(batch []byte)) error {
	wanted := kmsg.NewFetchRequestTopicPartition()
	wanted.Partition, wanted.FetchOffset, wanted.PartitionMaxBytes = p.id, offset, 1<<20
	request := kmsg.NewPtrFetchRequest()
	request.Version, request.ReplicaID = 12, -1
	request.Topics = []kmsg.FetchRequestTopic{{Topic: p.topic, Partitions: []kmsg.FetchRequestTopicPartition{wanted}}}
	response, err := p.call(request)
	if err != nil {
		return err
	}
	answer := response.(*kmsg.FetchResponse).Topics[0].Partitions[0]
	batch, rest := nextBatch(answer.RecordBatches)
	if batch == nil {
		return errors.Join(fmt.Errorf("nothing to read at offset %d", offset), kerr.ErrorForCode(answer.ErrorCode))
	}
	for ; batch != nil; batch, rest = nextBatch(rest) {
		visit(batch)
	}
	return nil
}

// consume reads the log from its start, again and again, until the deadline.
func (p *partition) consume(deadline time.Time) (done tally, err error) {
	for offset := int64(0); err == nil && time.Now().Before(deadline); offset %= p.end {
		sent := time.Now()
		err = p.fetch(offset, func(batch []byte) {
			done.records, done.bytes, offset = done.records+field(batch, countAt), done.bytes+int64(len(batch)), offsetAfter(batch)
		})
		done.latencies = append(done.latencies, time.Since(sent))
		if err == nil && offset%p.end != done.records%p.end {
			err = fmt.Errorf("%d records were read on the way to offset %d", done.records, offset)
		}
	}
	return done, err
}

// checkCount reads the whole log, and checks that it holds want intact records.
func (p *partition) checkCount(want int64) error {
	var offset, count int64
	for offset < p.end {
		err := p.fetch(offset, func(batch []byte) {
			if offset = offsetAfter(batch); intact(batch) {
				count += field(batch, countAt)
			}
		})
		if err != nil {
			return err
		}
	}
	if count != want {
		return fmt.Errorf("%s-%d holds %d intact records, not %d", p.topic, p.id, count, want)
	}
	return nil
}

// checkEnd checks that the leader serves the partition up to what it acknowledged.
func (p *partition) checkEnd() error {
	wanted := kmsg.NewListOffsetsRequestTopicPartition()
	wanted.Partition, wanted.Timestamp = p.id, -1
	response, err := p.call(&kmsg.ListOffsetsRequest{Version: 6, ReplicaID: -1, Topics: []kmsg.ListOffsetsRequestTopic{
		{Topic: p.topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{wanted}},
	}})
	if err != nil {
		return err
	}
	if answer := response.(*kmsg.ListOffsetsResponse).Topics[0].Partitions[0]; answer.ErrorCode != 0 || answer.Offset != p.end {
		return cmp.Or(kerr.ErrorForCode(answer.ErrorCode), fmt.Errorf("the log ends at %d, not %d", answer.Offset, p.end))
	}
	return nil
}

package survey

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/metadata"
	"klamm/internal/record"
	"klamm/internal/wire"
	"klamm/kafka"
)

// The limits of one reading. It stops at the first that it meets, and says
// where to go on.
const (
	maxRecords   = 50
	maxScanBytes = 32 << 20
	maxScanTime  = 3 * time.Second
	fetchBytes   = 1 << 20
	// searchDepth is how far before a partition's end a search of the newest starts.
	searchDepth = 10_000
)

// Origin is where in each partition a reading starts.
type Origin string

// The origins. Query.At goes with the last two.
const (
	Newest     Origin = "newest"
	Oldest     Origin = "oldest"
	FromOffset Origin = "offset"
	FromTime   Origin = "time"
)

// Query says which records to read.
type Query struct {
	Topic      string
	Partitions []metadata.Partition // Read one after another.
	Origin     Origin
	At         int64
	// Resume, if set, is the Next of an earlier reading of the same query.
	Resume *Position
	// Contains, unless empty, must be in a record's key, value or headers.
	Contains []byte
	// Uncommitted also shows what a read_committed consumer never or not yet gets.
	Uncommitted bool
}

// Position is a place in a topic. At NoOffset it is the query's origin.
type Position struct {
	Partition kafka.PartitionID `json:"partition"`
	Offset    kafka.Offset      `json:"offset"`
}

// Reading is the answer to a Query.
type Reading struct {
	Records []Record `json:"records"`
	Scanned int      `json:"scanned"`
	// Withheld counts the records that only an uncommitted query shows.
	Withheld int `json:"withheld"`
	// Offline lists the partitions that were passed over for want of a leader.
	Offline []kafka.PartitionID `json:"offline"`
	Next    *Position           `json:"next"` // Nil at the end of the last partition.
}

// scan is a reading under way.
type scan struct {
	Query
	Reading
	bytes    int
	deadline time.Time
}

// Read reads records from the partitions' leaders, on connections of its own.
func (s *Surveyor) Read(ctx context.Context, query Query) (Reading, error) {
	conns := map[kafka.BrokerID]Conn{}
	defer func() {
		for _, conn := range conns {
			_ = conn.Close()
		}
	}()
	ctx, cancel := context.WithTimeout(ctx, maxScanTime+patience)
	defer cancel()
	sc := scan{Query: query, Reading: Reading{Records: []Record{}, Offline: []kafka.PartitionID{}}, deadline: time.Now().Add(maxScanTime)}
	for _, partition := range query.Partitions {
		at := Position{partition.ID, kafka.NoOffset}
		switch {
		case query.Resume != nil && partition.ID < query.Resume.Partition:
			continue
		case query.Resume != nil && partition.ID == query.Resume.Partition:
			at = *query.Resume
		}
		if partition.Leader == kafka.NoBroker {
			sc.Offline = append(sc.Offline, partition.ID)
			continue
		}
		if conns[partition.Leader] == nil {
			conns[partition.Leader] = s.dial(partition.Leader)
		}
		if err := sc.readPartition(ctx, conns[partition.Leader], at); err != nil {
			return Reading{}, fmt.Errorf("reading partition %d from broker %d: %w", partition.ID, partition.Leader, err)
		}
		if sc.Next != nil {
			break
		}
	}
	return sc.Reading, nil
}

func (sc *scan) spent() bool {
	return len(sc.Records) >= maxRecords || sc.bytes >= maxScanBytes || time.Now().After(sc.deadline)
}

// readPartition reads up to the end that the partition had at the outset, or
// else sets Next.
func (sc *scan) readPartition(ctx context.Context, conn Conn, at Position) error {
	if sc.spent() {
		sc.Next = &at
		return nil
	}
	from, end, err := sc.bounds(ctx, conn, at)
	for err == nil && from < end {
		if sc.spent() {
			sc.Next = &Position{at.Partition, from}
			return nil
		}
		before := from
		if from, err = sc.advance(ctx, conn, Position{at.Partition, from}, end); from == before && !sc.spent() {
			break // Compaction has left nothing between here and the end.
		}
	}
	return err
}

// advance reads one fetch's worth. Only a committed fetch says which transactions
// were aborted, and it ends at the last stable offset: beyond, it takes the other kind.
func (sc *scan) advance(ctx context.Context, conn Conn, at Position, end kafka.Offset) (kafka.Offset, error) {
	for committed := true; ; committed = !committed {
		fetched, err := sc.fetch(ctx, conn, at, committed)
		if err != nil {
			return at.Offset, err
		}
		if stable := at.Offset < kafka.Offset(fetched.LastStableOffset); stable == committed {
			return sc.walk(fetched, at.Offset, end, committed)
		}
	}
}

// bounds returns the offsets between which to read a partition.
func (sc *scan) bounds(ctx context.Context, conn Conn, at Position) (from, end kafka.Offset, err error) {
	tp := kafka.TopicPartition{Topic: sc.Topic, Partition: at.Partition}
	offsetAt := func(when kafka.Timestamp) kafka.Offset {
		found := map[kafka.TopicPartition]kafka.Offset{}
		if err == nil {
			err = ListOffsets(ctx, conn, []kafka.TopicPartition{tp}, when, found)
		}
		return found[tp]
	}
	start, end := offsetAt(wire.EarliestOffset), offsetAt(wire.LatestOffset)
	switch {
	case at.Offset != kafka.NoOffset:
		from = at.Offset
	case sc.Origin == FromOffset:
		from = kafka.Offset(sc.At)
	case sc.Origin == FromTime:
		if from = offsetAt(kafka.Timestamp(sc.At)); from == kafka.NoOffset {
			from = end
		}
	case sc.Origin == Newest && len(sc.Contains) > 0:
		from = end - searchDepth
	case sc.Origin == Newest:
		// Two offsets at least, since the last may be a transaction's marker.
		from = end - kafka.Offset(max(2, maxRecords/len(sc.Partitions)))
	}
	return max(from, start), end, err
}

func (sc *scan) fetch(ctx context.Context, conn Conn, at Position, committed bool) (*kmsg.FetchResponseTopicPartition, error) {
	partition := kmsg.NewFetchRequestTopicPartition()
	partition.Partition, partition.FetchOffset, partition.PartitionMaxBytes = int32(at.Partition), int64(at.Offset), fetchBytes
	request := kmsg.NewPtrFetchRequest()
	request.Version, request.ReplicaID, request.MaxBytes, request.SessionEpoch = 10, int32(kafka.NoBroker), fetchBytes, -1
	request.Topics = []kmsg.FetchRequestTopic{{Topic: sc.Topic, Partitions: []kmsg.FetchRequestTopicPartition{partition}}}
	if committed {
		request.IsolationLevel = 1
	}
	response, err := ask[*kmsg.FetchResponse](ctx, conn, request)
	if err != nil {
		return nil, err
	}
	if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
		return nil, errors.Join(errors.New("the broker sent no records, as it does when a quota is used up"), errorOf(response.ErrorCode))
	}
	fetched := &response.Topics[0].Partitions[0]
	return fetched, errorOf(fetched.ErrorCode)
}

// walk takes the records of one fetch, and returns the offset to go on from.
func (sc *scan) walk(fetched *kmsg.FetchResponseTopicPartition, from, end kafka.Offset, committed bool) (kafka.Offset, error) {
	aborted := abortedTransactions(fetched.AbortedTransactions)
	var header record.Header
	for rest := fetched.RecordBatches; from < end; rest = rest[header.Size:] {
		batch, err := record.Next(rest, &header)
		if errors.Is(err, record.ErrIncomplete) {
			break
		}
		if err == nil {
			err = batch.Verify()
		}
		if err != nil {
			return from, fmt.Errorf("at offset %d: %w", from, err)
		}
		sc.bytes += header.Size
		state := aborted.stateOf(batch, &header, committed)
		var r record.Reader
		for r.Open(batch); r.Next(); {
			if r.Offset >= from && sc.spent() {
				return r.Offset, r.Close()
			} else if r.Offset >= from {
				sc.consider(kafka.PartitionID(fetched.Partition), &r.Record, &header, state)
			}
		}
		if err := r.Close(); err != nil {
			return from, fmt.Errorf("at offset %d: %w", from, err)
		}
		from = max(from, header.Last+1)
	}
	return from, nil
}

func (sc *scan) consider(partition kafka.PartitionID, r *record.Record, header *record.Header, state State) {
	if header.Codec() != record.None {
		sc.bytes += len(r.Key) + len(r.Value)
	}
	marker := header.Has(record.Control)
	if !marker {
		sc.Scanned++
	}
	switch {
	case len(sc.Contains) > 0 && (marker || !contains(r, sc.Contains)):
	case sc.Uncommitted || state == Plain || state == Committed:
		sc.Records = append(sc.Records, recordOf(partition, r, header, state))
	case !marker:
		sc.Withheld++
	}
}

func contains(r *record.Record, text []byte) bool {
	for key, value := range r.Headers() {
		if bytes.Contains(key, text) || bytes.Contains(value, text) {
			return true
		}
	}
	return bytes.Contains(r.Key, text) || bytes.Contains(r.Value, text)
}

// abortedTransactions are those that a fetch lists and whose marker has not yet
// been passed.
type abortedTransactions []kmsg.FetchResponseTopicPartitionAbortedTransaction

// stateOf judges the next batch of a fetch.
func (a *abortedTransactions) stateOf(batch record.Batch, header *record.Header, stable bool) State {
	begun := func(t kmsg.FetchResponseTopicPartitionAbortedTransaction) bool {
		return kafka.ProducerID(t.ProducerID) == header.ProducerID && kafka.Offset(t.FirstOffset) <= header.Last
	}
	switch {
	case header.Has(record.Control):
		*a = slices.DeleteFunc(*a, begun)
		if marker, _ := batch.Marker(); marker.Commit {
			return CommitMarker
		}
		return AbortMarker
	case !stable:
		return Unstable
	case !header.Has(record.Transactional):
		return Plain
	case slices.ContainsFunc(*a, begun):
		return Aborted
	}
	return Committed
}

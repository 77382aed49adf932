package record

import (
	"errors"
	"time"

	"klamm/config"
	"klamm/kafka"
)

// The first versions of Produce that carry the current format, and zstd.
const (
	firstBatchVersion = 3
	firstZstdVersion  = 7
)

// Check validates the records of one partition in a Produce request, and
// returns them as the batch to store. That is the same memory, unless the
// format, the codec or the numbering of the records has to change.
func Check(records []byte, produceVersion int16, topic *config.Topic, now kafka.Timestamp) (Batch, error) {
	c := checker{topic: topic, now: now, maxTimestamp: kafka.NoTimestamp}
	var h Header
	batch, err := Next(records, &h)
	switch {
	case errors.Is(err, ErrIncomplete):
		return nil, invalid("the request holds no whole batch")
	case err != nil:
		return nil, err
	case h.Magic < CurrentMagic && produceVersion < firstBatchVersion:
		return c.convert(records, h.Codec())
	}
	if err := checkFraming(&h, records, produceVersion); err != nil {
		return nil, err
	}
	if err := c.checkBytes(batch); err != nil {
		return nil, err
	}
	if err := checkHeader(&h); err != nil {
		return nil, err
	}
	if codec := c.codec(h.Codec()); codec != h.Codec() {
		return c.rebuild(batch, h, codec)
	}
	if err := c.walk(batch, expansionLimit(len(batch)), nil); err != nil {
		return nil, err
	}
	if c.misnumbered {
		return c.rebuild(batch, h, h.Codec())
	}
	c.date(batch, &h)
	return batch, nil
}

func checkFraming(h *Header, records []byte, produceVersion int16) error {
	switch {
	case h.Magic < CurrentMagic:
		return invalid("version %d of Produce takes only batches of magic 2, not %d", produceVersion, h.Magic)
	case h.Codec() == Zstd && produceVersion < firstZstdVersion:
		return kafka.Errorf(kafka.UnsupportedCompressionType, "version %d of Produce cannot carry zstd", produceVersion)
	case len(records) > h.Size:
		// Like Kafka, ignore a rest that is less than a batch.
		if _, err := Next(records[h.Size:], new(Header)); !errors.Is(err, ErrIncomplete) {
			return invalid("a partition takes exactly one batch in a request")
		}
	}
	return nil
}

func checkHeader(h *Header) error {
	switch {
	case h.First != 0:
		return invalid("the batch must start at offset 0, not %d", h.First)
	case h.Count < 1 || kafka.Offset(h.Count) != h.Last+1:
		return invalid("the batch states %d records and the offsets 0 to %d", h.Count, h.Last)
	case h.Has(Control):
		return invalid("clients may not write control batches")
	case h.ProducerID >= 0 && h.BaseSequence < 0:
		return invalid("the batch of producer %d has the negative sequence %d", h.ProducerID, h.BaseSequence)
	case h.ProducerID < 0 && h.Has(Transactional):
		return invalid("a transactional batch needs a producer id")
	}
	return nil
}

// checker applies a topic's rules, and gathers what it learns from the records.
type checker struct {
	topic *config.Topic
	now   kafka.Timestamp

	maxTimestamp kafka.Timestamp
	misnumbered  bool
}

func (c *checker) checkSize(b Batch) error {
	if len(b) > int(c.topic.MaxMessageBytes) {
		return kafka.Errorf(kafka.MessageTooLarge, "the batch has %d bytes, and max.message.bytes is %d",
			len(b), c.topic.MaxMessageBytes)
	}
	return nil
}

func (c *checker) checkBytes(b Batch) error {
	if err := c.checkSize(b); err != nil {
		return err
	}
	return b.Verify()
}

// walk checks each record, and adds it to into, renumbered, unless that is nil.
func (c *checker) walk(b Batch, limit int, into *Builder) error {
	var r Reader
	r.open(b, limit)
	if r.header.Has(LogAppendTime) && r.err == nil {
		r.err = kafka.Errorf(kafka.InvalidTimestamp, "a producer may not set the timestamp type to LogAppendTime")
	}
	bounded := !c.topic.LogAppendTime &&
		(c.topic.TimestampBeforeMax != config.Forever || c.topic.TimestampAfterMax != config.Forever)
	i := kafka.Offset(0)
	if into == nil && !bounded {
		i, c.maxTimestamp = r.skipUsual(c.topic.Compact)
	}
	for ; r.Next(); i++ {
		if r.Key == nil && c.topic.Compact {
			r.err = invalid("record %d has no key, which a compacted topic needs", i)
		} else if bounded {
			r.err = c.checkTimestamp(r.Timestamp)
		}
		c.maxTimestamp = max(c.maxTimestamp, r.Timestamp)
		c.misnumbered = c.misnumbered || r.Offset != i
		if into != nil {
			r.Offset = kafka.Offset(into.Count())
			into.Add(&r.Record)
		}
	}
	return r.Close()
}

func (c *checker) checkTimestamp(t kafka.Timestamp) error {
	beyond := func(limit time.Duration, early, late kafka.Timestamp) bool {
		return limit != config.Forever && early < late && uint64(late-early) > uint64(limit.Milliseconds())
	}
	switch {
	case t == kafka.NoTimestamp:
	case beyond(c.topic.TimestampBeforeMax, t, c.now):
		return kafka.Errorf(kafka.InvalidTimestamp,
			"timestamp %d is more than message.timestamp.before.max.ms before the broker's time, %d", t, c.now)
	case beyond(c.topic.TimestampAfterMax, c.now, t):
		return kafka.Errorf(kafka.InvalidTimestamp,
			"timestamp %d is more than message.timestamp.after.max.ms after the broker's time, %d", t, c.now)
	}
	return nil
}

// date sets the batch's largest timestamp. Retention and searches by time rely
// on it, and some clients leave it unset.
func (c *checker) date(b Batch, h *Header) {
	if c.topic.LogAppendTime {
		b.setMaxTimestamp(c.now, h.Attributes|LogAppendTime)
	} else if h.MaxTimestamp != c.maxTimestamp {
		b.setMaxTimestamp(c.maxTimestamp, h.Attributes)
	}
}

var topicCodecs = map[config.Compression]Codec{
	config.CompressionNone: None, config.CompressionGzip: Gzip, config.CompressionSnappy: Snappy,
	config.CompressionLZ4: LZ4, config.CompressionZstd: Zstd,
}

// codec returns the codec in which to store a batch that came in another.
func (c *checker) codec(sent Codec) Codec {
	if c.topic.Compression == config.CompressionProducer {
		return sent
	}
	return topicCodecs[c.topic.Compression]
}

func (c *checker) rebuild(b Batch, h Header, codec Codec) (Batch, error) {
	h.Attributes = h.WithCodec(codec) &^ DeleteHorizon
	return rewrite(expansionLimit(len(b)), func(limit int) (Batch, error) {
		var builder Builder
		builder.Start(h)
		if err := c.walk(b, limit, &builder); err != nil {
			return nil, err
		}
		return c.finish(&builder)
	})
}

// convert makes one batch of a set of old messages.
func (c *checker) convert(messages []byte, sent Codec) (Batch, error) {
	return rewrite(expansionLimit(len(messages)), func(limit int) (Batch, error) { return c.convertWithin(limit, messages, sent) })
}

func (c *checker) convertWithin(limit int, messages []byte, sent Codec) (Batch, error) {
	var builder Builder
	builder.Start(Header{
		Attributes: Attributes(c.codec(sent)),
		ProducerID: kafka.NoProducerID, ProducerEpoch: -1, BaseSequence: NoSequence,
	})
	for {
		var h Header
		message, err := Next(messages, &h)
		switch {
		case errors.Is(err, ErrIncomplete):
			return c.finish(&builder)
		case err != nil:
			return nil, err
		case h.Magic == CurrentMagic:
			return nil, invalid("the request mixes old and new record formats")
		case len(builder.records) >= limit:
			return nil, errTooExpanded
		}
		if err := c.checkBytes(message); err != nil {
			return nil, err
		}
		if err := c.walk(message, limit-len(builder.records), &builder); err != nil {
			return nil, err
		}
		messages = messages[h.Size:]
	}
}

func (c *checker) finish(builder *Builder) (Batch, error) {
	batch := builder.Finish(LevelsOf(c.topic))
	if err := c.checkSize(batch); err != nil {
		return nil, err
	}
	c.date(batch, &builder.header)
	return batch, nil
}

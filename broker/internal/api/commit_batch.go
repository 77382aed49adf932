package api

import (
	"cmp"
	"time"

	"klamm/broker/internal/group"
	"klamm/internal/coordrecord"
	"klamm/kafka"
)

// commitBatch collects the offsets of a request that pass their own checks.
// They are then stored together, and share one outcome.
type commitBatch struct {
	call
	denied  error // The refusal of the whole request, if any.
	offsets []group.PartitionOffset
	codes   []*int16 // Where each one's outcome goes.
}

func (b *commitBatch) add(offset group.PartitionOffset, errorCode *int16) {
	err := cmp.Or(b.denied, b.checkPartition(offset.Partition))
	if limit := min(int(b.Config().Groups.MaxOffsetMetadataBytes), coordrecord.MaxStringLength); err == nil && len(offset.Metadata) > limit {
		err = kafka.OffsetMetadataTooLarge
	}
	if *errorCode = code(err); err == nil {
		b.offsets, b.codes = append(b.offsets, offset), append(b.codes, errorCode)
	}
}

// store completes request with the batch's offsets, which must not be none.
func (b *commitBatch) store(now time.Time, request group.Commit, answer func(error)) {
	request.Offsets = b.offsets
	if err := b.Groups.With(now, string(request.Group), func(p *group.Partition) { p.Commit(now, request, answer) }); err != nil {
		answer(err)
	}
}

func (b *commitBatch) conclude(err error) {
	for _, errorCode := range b.codes {
		*errorCode = code(err)
	}
}

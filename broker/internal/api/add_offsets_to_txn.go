package api

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/txn"
	"klamm/internal/wire"
	"klamm/kafka"
)

// AddOffsetsToTxn is AddPartitionsToTxn for the partition of __consumer_offsets
// that holds a group.
var addOffsetsToTxnAPI = api{
	key: kmsg.AddOffsetsToTxn, max: 4,
	shape: wire.MustShape("str i64 i16 str"),
	serve: deferring(addOffsetsToTxn),
}

func addOffsetsToTxn(c call, request *kmsg.AddOffsetsToTxnRequest, response *kmsg.AddOffsetsToTxnResponse, finish func()) {
	reply := func(err error) {
		response.ErrorCode = c.fencingCode(err, 2)
		finish()
	}
	id := request.TransactionalID
	if err := cmp.Or(c.needOnTransaction(kmsg.ACLOperationWrite, id), c.needOnGroup(kmsg.ACLOperationRead, request.Group)); err != nil {
		reply(err)
		return
	}
	c.addToTransaction(txn.Claim{
		ID: id, Producer: kafka.ProducerOf(request.ProducerID, request.ProducerEpoch),
		Partitions: []kafka.TopicPartition{c.offsetsPartition(request.Group)},
	}, reply)
}

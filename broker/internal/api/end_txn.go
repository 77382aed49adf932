package api

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/network"
	"klamm/broker/internal/replica"
	"klamm/broker/internal/txn"
	"klamm/internal/wire"
	"klamm/kafka"
)

// EndTxn commits or aborts. It is answered once the decision cannot be lost,
// which is a moment before consumers see it.
var endTxnAPI = api{
	key: kmsg.EndTxn, max: 4,
	shape: wire.MustShape("str i64 i16 bool"),
	serve: decoding(endTxn),
}

func endTxn(c call, request *kmsg.EndTxnRequest) (network.Reply, error) {
	response := request.ResponseKind().(*kmsg.EndTxnResponse)
	r := &deferredReply{call: c, response: response}
	reply := func(err error) {
		response.ErrorCode = r.fencingCode(err, 2)
		r.finish()
	}
	asked := txn.EndRequest{
		ID: request.TransactionalID, Producer: kafka.ProducerOf(request.ProducerID, request.ProducerEpoch),
		Commit: request.Commit, Connection: c.connection,
	}
	err := c.needOnTransaction(kmsg.ACLOperationWrite, asked.ID)
	if err == nil {
		err = c.withTransaction(asked.ID, func(m *txn.Machine) error { return m.End(c.arrived, asked, reply) })
	}
	if errors.Is(err, replica.ErrOlderConnection) {
		return nil, err
	} else if err != nil {
		reply(err)
	}
	return r, nil
}

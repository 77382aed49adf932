package api

import (
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/txn"
	"klamm/internal/wire"
	"klamm/kafka"
)

// InitProducerId gives a producer the id and epoch under which partitions
// remember its sequence numbers. Without a transactional id, any broker may
// answer, and each call gets a new id at epoch 0. With one, its coordinator
// raises the epoch. From v3 a producer can say which it had (KIP-360).
var initProducerIDAPI = api{
	key: kmsg.InitProducerID, max: 5,
	shape: wire.MustShape("str i32 i64@3+ i16@3+"),
	serve: deferring(initProducerID),
}

func initProducerID(c call, request *kmsg.InitProducerIDRequest, response *kmsg.InitProducerIDResponse, finish func()) {
	answer := func(producer kafka.Producer, err error) {
		if err != nil {
			producer = txn.NoProducer
		}
		response.ErrorCode, response.ProducerID, response.ProducerEpoch = c.fencingCode(err, 4), int64(producer.ID), int16(producer.Epoch)
		finish()
	}
	if err := checkInitProducerID(c, request); err != nil {
		answer(txn.NoProducer, err)
	} else if request.TransactionalID == nil {
		id, err := c.newProducerID()
		answer(kafka.Producer{ID: id}, err)
	} else if err := initTransactional(c, request, answer); err != nil {
		answer(txn.NoProducer, err)
	}
}

func checkInitProducerID(c call, request *kmsg.InitProducerIDRequest) (err error) {
	if request.TransactionalID == nil {
		err = c.needIdempotence()
	} else {
		err = c.needOnTransaction(kmsg.ACLOperationWrite, *request.TransactionalID)
	}
	if halfAnIdentity := (request.ProducerID == -1) != (request.ProducerEpoch == -1); err == nil && halfAnIdentity {
		return kafka.InvalidRequest
	}
	return err
}

func initTransactional(c call, request *kmsg.InitProducerIDRequest, answer func(kafka.Producer, error)) error {
	asked := txn.InitRequest{
		ID: *request.TransactionalID, Timeout: time.Duration(request.TransactionTimeoutMillis) * time.Millisecond,
		Current: kafka.ProducerOf(request.ProducerID, request.ProducerEpoch), Fresh: kafka.NoProducerID,
	}
	if asked.Timeout <= 0 || asked.Timeout > c.Config().Transactions.MaxTimeout {
		return kafka.InvalidTransactionTimeout
	}
	initialize := func(m *txn.Machine) error { return m.Init(c.arrived, asked, answer) }
	err := c.withTransaction(asked.ID, initialize)
	if !errors.Is(err, txn.ErrNeedsProducerID) {
		return err
	}
	if asked.Fresh, err = c.newProducerID(); err != nil {
		return err
	}
	return c.withTransaction(asked.ID, initialize)
}

func (c call) newProducerID() (kafka.ProducerID, error) {
	id, err := c.ProducerIDs.Next(c.ctx)
	if err != nil {
		return kafka.NoProducerID, kafka.CoordinatorLoadInProgress // Clients retry on this one.
	}
	return id, nil
}

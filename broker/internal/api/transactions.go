package api

import (
	"klamm/broker/internal/txn"
	"klamm/kafka"
)

// This file holds what the handlers of the transaction APIs share.

// withTransaction runs use on the machine that holds an id, if this broker
// coordinates it, and returns the error of either.
func (c call) withTransaction(id string, use func(*txn.Machine) error) (err error) {
	if refusal := c.Transactions.With(c.arrived, id, func(m *txn.Machine) { err = use(m) }); refusal != nil {
		return refusal
	}
	return err
}

// addToTransaction calls reply once, with the outcome for all the partitions.
func (c call) addToTransaction(claim txn.Claim, reply txn.Reply) {
	request := txn.AddRequest{Claim: claim, Connection: c.connection}
	if err := c.Transactions.With(c.arrived, claim.ID, func(m *txn.Machine) { m.Add(c.arrived, request, reply) }); err != nil {
		reply(err)
	}
}

// fencingCode is code for a request that knows ProducerFenced from version since.
func (c call) fencingCode(err error, since int16) int16 {
	if kafka.CodeOf(err) == kafka.ProducerFenced && c.header.Version < since {
		return int16(kafka.InvalidProducerEpoch)
	}
	return code(err)
}

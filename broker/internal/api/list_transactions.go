package api

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/txn"
	"klamm/internal/coordrecord"
	"klamm/internal/wire"
	"klamm/kafka"
)

// ListTransactions lists the ids that this broker coordinates. v1 can keep to
// those whose latest transaction began more than some time ago.
var listTransactionsAPI = api{
	key: kmsg.ListTransactions, max: 1,
	shape: wire.MustShape("strs i64s i64@1+"),
	serve: answering(listTransactions),
}

func listTransactions(c call, request *kmsg.ListTransactionsRequest, response *kmsg.ListTransactionsResponse) {
	states, producers := slices.Compact(slices.Sorted(slices.Values(request.StateFilters))), request.ProducerIDFilters
	slices.Sort(producers)
	response.UnknownStateFilters = slices.DeleteFunc(slices.Clone(states), coordrecord.IsTransactionState)
	wanted := func(t *coordrecord.Transaction) bool {
		_, inState := slices.BinarySearch(states, t.State.String())
		_, ofProducer := slices.BinarySearch(producers, int64(t.Producer.ID))
		oldEnough := request.DurationFilterMillis < 0 || int64(kafka.TimestampOf(c.arrived)-t.Started) > request.DurationFilterMillis
		return (inState || len(states) == 0) && (ofProducer || len(producers) == 0) && oldEnough
	}
	var listed []txn.Listing
	if err := c.Transactions.Each(c.arrived, func(m *txn.Machine) { listed = append(listed, m.List(wanted)...) }); err != nil {
		response.ErrorCode = code(err)
		return
	}
	for _, t := range listed {
		if c.may(kmsg.ACLOperationDescribe, transactionResource(t.ID)) {
			response.TransactionStates = append(response.TransactionStates,
				kmsg.ListTransactionsResponseTransactionState{TransactionalID: t.ID, ProducerID: int64(t.Producer), TransactionState: t.State.String()})
		}
	}
}

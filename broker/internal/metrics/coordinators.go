package metrics

import (
	"time"

	"klamm/broker/internal/group"
	"klamm/broker/internal/txn"
	"klamm/internal/tally"
)

var (
	groupCount = gauge("klamm_groups", "Groups that this broker coordinates.", "state")

	transactionSeconds = histogram("klamm_transaction_duration_seconds", "Time from a transaction's first partition to its last marker.", "outcome")
	transactionTimeout = counter("klamm_transaction_timeouts_total", "Transactions that were aborted for outliving their timeout.")
	openTransactions   = gauge("klamm_open_transactions", "Transactions coordinated here that have not ended.")
	oldestTransaction  = gauge("klamm_oldest_open_transaction_seconds", "The age of the oldest of them.")
)

// A partition of an internal topic that is still loading has nothing to count,
// so the errors of Each are of no interest here.

func (from Sources) groups(s scrape) {
	counts := map[group.State]int{group.Empty: 0, group.PreparingRebalance: 0, group.CompletingRebalance: 0, group.Stable: 0}
	_ = from.Groups.Each(time.Now(), func(p *group.Partition) {
		for _, summary := range p.List() {
			counts[summary.State]++
		}
	})
	for state, count := range counts {
		put(s, groupCount, count, string(state))
	}
}

func (from Sources) transactions(s scrape) {
	now, open, oldest := time.Now(), 0, time.Duration(0)
	_ = from.Transactions.Each(now, func(m *txn.Machine) {
		count, age := m.Open(now)
		open, oldest = open+count, max(oldest, age)
	})
	outcomes := &from.Transactions.Outcomes
	putDurations(s, transactionSeconds, tally.Read(&outcomes.Committed), "commit")
	putDurations(s, transactionSeconds, tally.Read(&outcomes.Aborted), "abort")
	put(s, transactionTimeout, outcomes.TimedOut.Load())
	put(s, openTransactions, open)
	put(s, oldestTransaction, oldest.Seconds())
}

package txn

import (
	"slices"

	"klamm/internal/coordrecord"
	"klamm/kafka"
)

// Describe returns where an id stands. While a transaction is ending, its
// partitions are those that still lack their marker.
func (m *Machine) Describe(id string) (coordrecord.Transaction, error) {
	t := m.ids[id]
	if t == nil {
		return coordrecord.Transaction{}, kafka.TransactionalIDNotFound
	}
	described := t.Transaction
	described.Partitions = slices.Clone(t.Partitions)
	return described, nil
}

// Listing is an id in a list.
type Listing struct {
	ID       string
	Producer kafka.ProducerID
	State    coordrecord.TransactionState
}

// List returns the ids that are wanted, in order.
func (m *Machine) List(wanted func(*coordrecord.Transaction) bool) (listed []Listing) {
	for _, t := range m.matching(func(t *transaction) bool { return wanted(&t.Transaction) }) {
		listed = append(listed, Listing{ID: t.id, Producer: t.Producer.ID, State: t.State})
	}
	return listed
}

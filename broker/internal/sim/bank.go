package sim

import (
	"fmt"

	"klamm/kafka"
)

const tellerCount = 2

// transfer is one transaction. It writes its number once to every account, and
// may commit it as the offset of a group of its own.
type transfer struct {
	hasOffset, commitSent, acknowledged bool
}

// bank is the transactional part of a run.
type bank struct {
	link
	accounts, coordinators []*partition
	offsets                *partition
	tellers                []*teller
	transfers              []transfer
}

func openBank(w *world, offsets *partition) *bank {
	b := &bank{link: w.newClientLink("bank"), offsets: offsets}
	b.accounts, b.coordinators = w.createTopic("ledger", 2).partitions, w.createTopic(kafka.TransactionsTopic, 1).partitions
	for range tellerCount {
		b.tellers = append(b.tellers, startTeller(b))
	}
	w.clients = append(w.clients, startHistorian(pick(w, b.accounts)))
	return b
}

func transferGroup(number int) string { return fmt.Sprintf("transfer-%d", number) }

// transferTime carries a transfer's number in a batch's header.
func transferTime(number int) kafka.Timestamp {
	return kafka.TimestampOf(started) + kafka.Timestamp(number)
}

func (b *bank) unfinished() error {
	for _, t := range b.tellers {
		if !t.stopped {
			return fmt.Errorf("%s cannot finish", t.id)
		}
	}
	return nil
}

// audit checks that each transfer is committed everywhere or nowhere, and that
// this agrees with what its teller did and was told.
func (b *bank) audit() error {
	entries := map[kafka.Timestamp]int{}
	for _, account := range b.accounts {
		isAborted := account.abortedOffsets()
		for _, entry := range account.log {
			if !entry.marker && !isAborted[entry.first] {
				entries[entry.timestamp]++
			}
		}
	}
	groups := make([]string, len(b.transfers))
	for number := range groups {
		groups[number] = transferGroup(number)
	}
	offsets, err := b.fetchOffsets(b.offsets, b.accounts[0], groups)
	for number, offset := range offsets {
		t, found := b.transfers[number], entries[transferTime(number)]
		whole := found == len(b.accounts) && t.commitSent && (offset == kafka.Offset(number)) == t.hasOffset
		if absent := found == 0 && offset == kafka.NoOffset; !whole && !absent {
			return fmt.Errorf("torn: transfer %d (%+v) has %d committed entries, and the offset %d", number, t, found, offset)
		}
		if t.acknowledged && !whole {
			return fmt.Errorf("lost: transfer %d was committed", number)
		}
	}
	return err
}

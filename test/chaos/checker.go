package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"klamm/kafka"
)

type violation string

const (
	lost        violation = "lost record"
	doubled     violation = "doubled record"
	reordered   violation = "reordered record"
	twoValues   violation = "two values at an offset"
	neverSent   violation = "record that nobody sent"
	abortedRead violation = "aborted read"
	torn        violation = "torn transaction"
	skipped     violation = "record that a consumer skipped"
	wentBack    violation = "consumer that went back"
	badCopy     violation = "copy that is not exactly once"
	noProgress  violation = "no progress"
)

// write is all that is known of one value.
type write struct {
	record // Its offset is the first that it was seen at.
	client string
	order  int          // Among all sends.
	txn    *transaction // Nil outside one.

	placed, acked, read bool
	foundIn             int // The last audit that found it.
}

type transaction struct {
	name                 string
	writes               []*write
	mayCommit, committed bool
}

type place struct {
	log    string
	offset kafka.Offset
}

type clientLog struct{ client, log string }

// reading is what a consumer, or a whole group, has got from one log.
type reading struct {
	got     map[kafka.Offset]bool
	highest kafka.Offset
}

// checker judges a history, which it may be given in parts. It trusts nothing
// but the history: a write that got no answer may or may not have happened.
type checker struct {
	writes       map[string]*write // By value.
	values       map[place]string
	transactions map[string]*transaction
	readings     map[clientLog]*reading
	logs         map[string][]record // As of the last audit.

	audits, acks, commits, reads int
	acksAtAudit                  int

	reported map[string]bool
	fresh    map[violation][]string
}

func newChecker() *checker {
	return &checker{
		writes: map[string]*write{}, values: map[place]string{}, transactions: map[string]*transaction{},
		readings: map[clientLog]*reading{}, logs: map[string][]record{},
		reported: map[string]bool{}, fresh: map[violation][]string{},
	}
}

func (c *checker) violated(kind violation, format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !c.reported[string(kind)+text] {
		c.reported[string(kind)+text] = true
		c.fresh[kind] = append(c.fresh[kind], text)
	}
}

// takeViolations returns each violation once.
func (c *checker) takeViolations() map[violation][]string {
	fresh := c.fresh
	c.fresh = map[violation][]string{}
	return fresh
}

func (c *checker) summary() string {
	return fmt.Sprintf("%d records acknowledged, %d transactions committed, %d records read, %d violations",
		c.acks, c.commits, c.reads, len(c.reported))
}

func (c *checker) read(history io.Reader) error {
	for lines := json.NewDecoder(history); ; {
		var e event
		if err := lines.Decode(&e); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("reading the history: %w", err)
		}
		if err := c.observe(e); err != nil {
			return fmt.Errorf("the history at %s: %w", e.Time, err)
		}
	}
}

func (c *checker) observe(e event) error {
	switch e.Op {
	case opSend:
		c.sent(e)
	case opAck:
		for _, r := range e.Records {
			c.acks++
			c.seen(r).acked = true
		}
	case opCommit:
		c.transaction(e.Txn).mayCommit = true
	case opCommitted:
		c.commits++
		c.transaction(e.Txn).committed = true
	case opRead, opGroupRead:
		c.consumed(e)
	case opFound:
		if e.Kept < 0 || e.Kept > len(c.logs[e.Log]) {
			return fmt.Errorf("%s never had %d records", e.Log, e.Kept)
		}
		c.logs[e.Log] = append(c.logs[e.Log][:e.Kept], e.Records...)
	case opAudit:
		c.audit()
	case opNote:
	default:
		return fmt.Errorf("unknown op %q", e.Op)
	}
	return nil
}

func (c *checker) transaction(name string) *transaction {
	if c.transactions[name] == nil {
		c.transactions[name] = &transaction{name: name}
	}
	return c.transactions[name]
}

func (c *checker) sent(e event) {
	for _, r := range e.Records {
		w := &write{record: r, client: e.Client, order: len(c.writes)}
		if c.writes[r.Value] = w; e.Txn != "" {
			w.txn = c.transaction(e.Txn)
			w.txn.writes = append(w.txn.writes, w)
		}
	}
}

// seen holds a record against all that was ever said of its value and its offset.
func (c *checker) seen(r record) *write {
	if first, taken := c.values[place{r.Log, r.Offset}]; !taken {
		c.values[place{r.Log, r.Offset}] = r.Value
	} else if first != r.Value {
		c.violated(twoValues, "%v, where %s was", r, first)
	}
	w := c.writes[r.Value]
	switch {
	case w == nil || w.Log != r.Log:
		c.violated(neverSent, "%v", r)
		return &write{}
	case !w.placed:
		w.placed, w.Offset = true, r.Offset
	case w.Offset != r.Offset:
		c.violated(doubled, "%v, and at %d", r, w.Offset)
	}
	return w
}

// visible is seen for a record that a read_committed consumer got.
func (c *checker) visible(r record) *write {
	w := c.seen(r)
	if w.read = true; w.txn != nil && !w.txn.mayCommit {
		c.violated(abortedRead, "%v, of %s", r, w.txn.name)
	}
	return w
}

func (c *checker) consumed(e event) {
	for _, r := range e.Records {
		c.reads++
		c.visible(r)
		key := clientLog{e.Client, r.Log}
		if c.readings[key] == nil {
			c.readings[key] = &reading{got: map[kafka.Offset]bool{}, highest: -1}
		}
		so := c.readings[key]
		if e.Op == opRead && r.Offset <= so.highest {
			c.violated(wentBack, "%s got %v after offset %d", e.Client, r, so.highest)
		}
		so.got[r.Offset], so.highest = true, max(so.highest, r.Offset)
	}
}

func (c *checker) audit() {
	c.audits++
	for name, records := range c.logs {
		if partition, copied := strings.CutPrefix(name, copiesTopic); copied {
			c.auditCopies(records, c.logs[plainTopic+partition])
		} else {
			c.auditLog(records)
		}
	}
	for _, w := range c.writes {
		if w.foundIn != c.audits && (w.read || w.acked && (w.txn == nil || w.txn.committed)) {
			c.violated(lost, "%v", w.record)
		}
	}
	for _, txn := range c.transactions {
		c.auditTransaction(txn)
	}
	for key, so := range c.readings {
		for _, r := range c.logs[key.log] {
			if r.Offset < so.highest && !so.got[r.Offset] {
				c.violated(skipped, "%s never got %v", key.client, r)
			}
		}
	}
	if c.acks == c.acksAtAudit {
		c.violated(noProgress, "nothing was acknowledged before audit %d", c.audits)
	}
	c.acksAtAudit = c.acks
}

func (c *checker) auditLog(records []record) {
	latest := map[string]*write{} // By client.
	for _, r := range records {
		w := c.visible(r)
		again := w.foundIn == c.audits
		if w.foundIn = c.audits; again || !w.acked {
			continue
		}
		if before := latest[w.client]; before != nil && before.order > w.order {
			c.violated(reordered, "%v was sent before %v", r, before.record)
		}
		latest[w.client] = w
	}
}

func (c *checker) auditTransaction(txn *transaction) {
	found := 0
	for _, w := range txn.writes {
		if w.foundIn == c.audits {
			found++
		}
	}
	if 0 < found && found < len(txn.writes) {
		c.violated(torn, "%d of the %d records of %s can be read", found, len(txn.writes), txn.name)
	}
}

// auditCopies lets the copies lag, and allows nothing else.
func (c *checker) auditCopies(copies, originals []record) {
	for i, r := range copies {
		if i >= len(originals) || r.Value != originals[i].Value {
			c.violated(badCopy, "%v is not record %d of the original", r, i)
			return
		}
	}
}

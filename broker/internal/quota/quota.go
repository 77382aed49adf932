// Package quota keeps clients to their rates: of bytes written and read, of the
// broker's time, of partitions created and deleted, and of new connections.
//
// The rates are in ZooKeeper, for users, client ids and addresses. The clients
// that one rate covers share a Bucket. Nothing here waits or reads a clock: a
// charge is given the time and returns a delay, which the caller tells the client
// and then sits out. With no quota set, a request costs one atomic load.
package quota

import (
	"hash/maphash"
	"math"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"klamm/config"
	"klamm/internal/properties"
	"klamm/kafka"
	"klamm/zkstore"
)

// Kind is what a quota counts.
type Kind int

// The kinds before Connections belong to users and client ids; it belongs to addresses.
const (
	Produce     Kind = iota // Bytes of requests.
	Fetch                   // Bytes of responses.
	RequestTime             // Hundredths of a second, so that the rate is a percentage.
	Mutations               // Partitions created or deleted.
	Connections
)

var kinds = [...]struct {
	key         string
	integerBits int // Of the integer that Kafka stores it as; zero for a double.
}{
	Produce:     {"producer_byte_rate", 64},
	Fetch:       {"consumer_byte_rate", 64},
	RequestTime: {"request_percentage", 0},
	Mutations:   {"controller_mutation_rate", 0},
	Connections: {"connection_creation_rate", 32},
}

// String gives the name of the quota's setting.
func (k Kind) String() string { return kinds[k].key }

// kindOf finds a setting among the quotas that a type of entity can have.
func kindOf(of zkstore.EntityType, key string) (Kind, bool) {
	for kind := range Kind(len(kinds)) {
		if kind.String() == key {
			return kind, (kind == Connections) == (of == zkstore.EntityIPs)
		}
	}
	return 0, false
}

// usable reports whether a rate can be kept to. Only an address can be shut out
// altogether: no delay would ever pay off a request.
func (k Kind) usable(rate float64) bool {
	return !math.IsInf(rate, 0) && (rate > 0 || rate == 0 && k == Connections)
}

// format spells a rate as Kafka's znodes do.
func (k Kind) format(rate float64) (string, error) {
	if !k.usable(rate) {
		return "", kafka.Errorf(kafka.InvalidRequest, "%s must be above 0, not %v", k, rate)
	}
	bits := kinds[k].integerBits
	if bits == 0 {
		return properties.FormatDouble(rate), nil
	}
	whole, beyond := math.Round(rate), math.Ldexp(1, bits-1)
	if math.Abs(whole-rate) > 1e-6 || whole > float64(int64(math.MaxInt64>>(64-bits))) {
		return "", kafka.Errorf(kafka.InvalidRequest, "%s must be a whole number that fits %d bits, not %v", k, bits, rate)
	} else if whole == beyond {
		return strconv.FormatInt(math.MaxInt64, 10), nil // Which a double cannot hold, and rounds up.
	}
	return strconv.FormatInt(int64(whole), 10), nil
}

// Rates are the quotas of one entity.
type Rates map[Kind]float64

// table is all quotas at one moment. It never changes.
type table struct {
	rates map[zkstore.Entity]Rates
	// forRequests says whether any quota is for a user or a client id.
	forRequests bool
	byHost      map[string]int32
}

// Quotas are those in force on one broker. It is safe for concurrent use.
type Quotas struct {
	settings config.Quotas
	logger   *zap.Logger
	current  atomic.Pointer[table]

	// reading keeps each read from ZooKeeper together with putting it in force.
	// It guards lastNotice.
	reading    sync.Mutex
	lastNotice zkstore.Sequence

	seed     maphash.Seed
	mu       sync.Mutex // Guards the rest. It is taken before an account's.
	accounts map[accountKey]*account
	sweepAt  time.Time
}

// New returns quotas that limit nobody until they are loaded.
func New(settings config.Quotas, logger *zap.Logger) *Quotas {
	q := &Quotas{settings: settings, logger: logger, seed: maphash.MakeSeed(), accounts: map[accountKey]*account{}}
	q.current.Store(&table{})
	return q
}

// ConnectionRates returns the new connections allowed in a second, by address or
// host name as written, and under zkstore.DefaultName for any other address.
// The map must not be changed.
func (q *Quotas) ConnectionRates() map[string]int32 { return q.current.Load().byHost }

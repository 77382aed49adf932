package protocol_test

import (
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/wire"
	"klamm/test/harness"
	"klamm/test/internal/proc"
)

// side is one of the two clusters that are compared. It has one broker.
type side struct {
	broker *harness.Broker
	epoch  int64
}

func newSide(t *testing.T, cluster *harness.Cluster) *side {
	cluster.AwaitBrokers(t)
	session, _, err := zk.Connect([]string{cluster.ZooKeeper.Addr}, time.Minute, zk.WithLogger(log.New(io.Discard, "", 0)))
	require.NoError(t, err)
	defer session.Close()
	_, registration, err := session.Get(strings.TrimPrefix(cluster.Connect, cluster.ZooKeeper.Addr) + "/brokers/ids/0")
	require.NoError(t, err)
	return &side{broker: cluster.Brokers[0], epoch: registration.Czxid}
}

// recording is a connection that keeps the answers that are to be compared.
type recording struct {
	*conn
	side    *side
	own     *conn // For making fixtures.
	answers *[]answer
}

type answer struct {
	label    string
	response kmsg.Response // Nil if the broker hung up, or stayed silent.
	silent   bool
}

// record runs a script as a client with the given address.
func (s *side) record(t *testing.T, client string, script func(recording)) (answers []answer) {
	// Klamm must know this as the older of the two, or it takes a producer's requests for late ones.
	own := dial(t, s.broker.Addr)
	own.do(0, kmsg.NewPtrApiVersionsRequest())
	script(recording{dialFrom(t, client, s.broker.Addr), s, own, &answers})
	return answers
}

func fullLabel(label string, key, version int16) string {
	return fmt.Sprintf("%s v%d (%s)", kmsg.NameForKey(key), version, label)
}

func (r recording) note(label string, response kmsg.Response) kmsg.Response {
	*r.answers = append(*r.answers, answer{label: fullLabel(label, response.Key(), response.GetVersion()), response: response})
	return response
}

func (r recording) ask(label string, version int16, request kmsg.Request) kmsg.Response {
	r.t.Helper()
	return r.note(label, r.do(version, request))
}

// askAll sends one request at each of a range of versions.
func (r recording) askAll(label string, first, last int16, request kmsg.Request) {
	r.t.Helper()
	for version := first; version <= last; version++ {
		r.ask(label, version, request)
	}
}

// try is ask for a request that the broker may answer by hanging up.
func (r recording) try(label string, request kmsg.Request) {
	r.send(request.GetVersion(), request)
	patience := proc.Patience
	if r.side.broker.Kind == harness.Java && neverAnswered.MatchString(fullLabel(label, request.Key(), request.GetVersion())+standing(r.client())) {
		patience = 100 * time.Millisecond
	}
	frame, err := r.frameWithin(patience)
	if err != nil {
		*r.answers = append(*r.answers, answer{label: fullLabel(label, request.Key(), request.GetVersion()), silent: errors.Is(err, os.ErrDeadlineExceeded)})
		r.Close()
		*r.conn = *r.another().conn
		return
	}
	r.answered++
	response, err := wire.ReadResponse(frame, request, r.answered)
	require.NoError(r.t, err, "v%d (%s)", request.GetVersion(), label)
	r.note(label, response)
	// A topic that was created by asking must be there before all are listed.
	if request.Key() == int16(kmsg.Metadata) && firstError(response) == kerr.LeaderNotAvailable.Code {
		(&fixture{conn: r.own}).must(request.GetVersion(), request)
	}
}

// another returns a second connection to the same broker.
func (r recording) another() recording {
	r.conn = dialFrom(r.t, r.client(), r.side.broker.Addr)
	return r
}

func (r recording) client() string {
	address, _, _ := strings.Cut(r.LocalAddr().String(), ":")
	return address
}

// standing follows the label of a request from a client that may do nothing.
func standing(client string) string {
	if client == localhost {
		return ""
	}
	return " denied"
}

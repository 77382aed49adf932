package sim

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/api"
	"klamm/broker/internal/member"
	"klamm/broker/internal/network"
	"klamm/broker/internal/node"
	"klamm/broker/internal/peer"
	"klamm/broker/internal/replica"
	"klamm/config"
	"klamm/controller"
	"klamm/internal/logging"
	"klamm/internal/vfs"
	"klamm/kafka"
	"klamm/logstore"
)

const listener = "PLAINTEXT"

// host is a machine: a disk, and the broker that runs on it if one does.
type host struct {
	world      *world
	advertised kafka.Broker
	disk       *vfs.Mem
	process    *process
}

// process is one life of a broker.
type process struct {
	*node.Node
	world        *world
	id           kafka.BrokerID
	server       *api.Server
	paused, dead bool
	links        []*link
	accepted     []*conn

	// machine is the candidate for controller in the latest session.
	machine    *controller.Machine
	machineRun *task
}

func newHost(w *world, id kafka.BrokerID) *host {
	endpoint := kafka.Endpoint{Listener: listener, Host: "broker-" + strconv.Itoa(int(id)), Port: 9092}
	disk := vfs.NewMem()
	disk.Now = w.clock
	return &host{world: w, advertised: kafka.Broker{ID: id, Endpoints: []kafka.Endpoint{endpoint}}, disk: disk}
}

func (h *host) settings() (*config.Broker, error) {
	flushMessages := math.MaxInt64
	if h.world.options.Flush {
		flushMessages = 1
	}
	settings, _, err := config.FromMap(h.world.archive.brokerSettings(map[string]string{
		"log.flush.interval.messages":             strconv.Itoa(flushMessages),
		"broker.id":                               strconv.Itoa(int(h.advertised.ID)),
		"log.dirs":                                "/data",
		"log.segment.bytes":                       "4096",
		"log.index.interval.bytes":                "256",
		"log.flush.offset.checkpoint.interval.ms": "2000",
		"klamm.log.dir.reserved.bytes":            "0",
		"min.insync.replicas":                     "2",
		"replica.lag.time.max.ms":                 "1500",
		"leader.imbalance.check.interval.seconds": "7",
	}))
	return settings, err
}

// boot starts the broker, once ZooKeeper has let go of its last session.
func (h *host) boot() {
	w := h.world
	lingers, err := member.FindPredecessor(w.observer, h.advertised, true)
	if w.must(err); lingers {
		w.after(100*time.Millisecond, h.boot)
		return
	}
	w.log("broker %d starts", h.advertised.ID)
	p := &process{world: w, id: h.advertised.ID}
	if err := h.open(p); err != nil {
		w.must(fmt.Errorf("broker %d cannot start: %w", p.id, err))
		return
	}
	h.process, p.server = p, p.Serve(p, &w.bank)
	w.must(p.Register(w.now, h.advertised))
	p.stand()
	w.spawn(p, p.Member.Wake(), p.stepSession)
	w.spawn(p, nil, func() time.Time { return p.Logs.Maintain(w.now) })
	for _, part := range p.Steppers() {
		w.spawn(p, part.Wake(), func() time.Time { return part.Step(w.now) })
	}
	p.drive("proposer", p.Replicas.Proposer(), func() kafka.BrokerID { return p.Cluster.Current().Controller })
}

func (h *host) open(p *process) error {
	w, entropy := h.world, h.world.newEntropy()
	settings, settingsErr := h.settings()
	logs, logsErr := logging.New(traceWriter{w, p.id}, "INFO")
	store, storeErr := w.tree.Connect(background)
	if err := errors.Join(settingsErr, logsErr, storeErr); err != nil {
		return err
	}
	dirs, err := logstore.Lock(h.disk, settings.LogDirs)
	if err != nil {
		return err
	}
	identity, err := member.Identify(store, settings, dirs.Identity(), entropy)
	if err != nil {
		return err
	}
	p.Node, err = node.Open(background, w.archive.equip(p, node.Options{
		Config: settings, Logging: logs, Dirs: dirs, Identity: identity, Store: store,
		Now: w.clock, Random: entropy, RecoveryThreads: 1,
		DriveFetcher: func(leader kafka.BrokerID, fetcher *replica.Fetcher) {
			p.drive("fetcher", fetcher, func() kafka.BrokerID { return leader })
		},
		DriveCourier: func(to kafka.BrokerID, courier peer.Caller) {
			p.drive("courier", courier, func() kafka.BrokerID { return to })
		},
	}))
	return err
}

// traceWriter puts a broker's own log into the trace, without the real time
// that starts each line.
type traceWriter struct {
	world *world
	id    kafka.BrokerID
}

func (t traceWriter) Write(line []byte) (int, error) {
	_, text, _ := bytes.Cut(bytes.TrimSpace(line), []byte(" "))
	t.world.log("broker %d logs: %s", t.id, text)
	return len(line), nil
}

// stepSession is the loop that keeps a session, in package broker.
func (p *process) stepSession() time.Time {
	select {
	case <-p.Member.Store().Expired():
		store, err := p.world.tree.Connect(background)
		p.world.must(err)
		p.Member.Attach(store)
		p.machineRun.ended = true
	default:
	}
	again, err := p.Step(p.world.now)
	if p.world.must(err); p.machineRun.ended && p.Member.Registered() {
		p.stand()
	}
	// A client hears of its expiry late, so this looks only now and then.
	if soon := p.world.now.Add(p.world.between(0, time.Second)); soon.Before(again) {
		return soon
	}
	return again
}

func (p *process) newLink(role string) *link {
	l := &link{world: p.world, name: fmt.Sprintf("%s-%d", role, p.id), owner: p}
	p.links = append(p.links, l)
	return l
}

func (p *process) accept(from *link) *conn {
	wake := make(chan struct{}, 1)
	c := &conn{link: from, server: p, session: p.server.Open(network.Peer{Listener: listener}, wake)}
	c.serving = p.world.spawn(p, wake, c.serve)
	p.accepted = append(p.accepted, c)
	return c
}

// drive is peer.Drive.
func (p *process) drive(role string, caller peer.Caller, target func() kafka.BrokerID) {
	w, l, waiting := p.world, p.newLink(role), false
	var loop *task
	loop = w.spawn(p, caller.Wake(), func() time.Time {
		if waiting {
			return time.Time{}
		}
		request, again := caller.Next(w.now)
		if waiting = request != nil; waiting {
			l.send(target(), request, func(response kmsg.Response, err error) {
				caller.Done(w.now, response, err)
				waiting = false
				w.poke(loop)
			})
		}
		return again
	})
}

// Active implements node.Controller.
func (p *process) Active() bool { return p.machine.Active() }

// Handle implements node.Controller.
func (p *process) Handle(_ context.Context, request kmsg.Request) (kmsg.Response, error) {
	return p.machine.Handle(p.world.now, request), nil
}

// TopicConfigChanged implements node.Controller.
func (p *process) TopicConfigChanged(topic string) { p.machine.TopicConfigChanged(topic) }

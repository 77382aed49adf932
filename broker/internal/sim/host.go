package sim

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/api"
	"klamm/broker/internal/member"
	"klamm/broker/internal/node"
	"klamm/broker/internal/peer"
	"klamm/broker/internal/replica"
	"klamm/config"
	"klamm/internal/logging"
	"klamm/internal/vfs"
	"klamm/internal/wakeup"
	"klamm/kafka"
	"klamm/logstore"
	"klamm/zkstore"
)

const (
	listener = "PLAINTEXT"
	logDir   = "/data"
)

// host is a machine: a disk, and the broker that runs on it if one does.
type host struct {
	world      *world
	id         kafka.BrokerID
	name       string
	advertised kafka.Broker
	settings   *config.Broker
	disk       *vfs.Mem
	process    *process
	// replicas is what the witness last saw on the disk.
	replicas map[*partition]*copyOfLog
	// lostWrites is true from a power cut or a wipe until the next start.
	lostWrites bool
	// troubledUntil is when the last fault that takes time is over.
	troubledUntil, fullUntil moment
}

// process is one life of a broker.
type process struct {
	*host
	*node.Node
	server    *api.Server
	session   *zkstore.Store
	keeper    *task      // Runs stepSession.
	candidate *candidate // For controller, in the latest session.
	// obeyed is the latest epoch of a controller whose orders it has taken.
	obeyed kafka.ControllerEpoch

	pausedUntil    moment
	stopping, dead bool
	// mayGiveUp is set once it has met a fault that can take its log directory offline.
	mayGiveUp bool

	links    []*link
	accepted []*conn
	inbox    []func()
	reader   *task // Runs readInbox.
}

// brokerSettings shrink times and sizes, so that a short run sees everything happen.
var brokerSettings = map[string]string{
	"log.dirs":                                logDir,
	"min.insync.replicas":                     "2",
	"log.segment.bytes":                       "2048",
	"log.index.interval.bytes":                "256",
	"log.segment.delete.delay.ms":             "1000",
	"log.cleaner.backoff.ms":                  "3000",
	"log.flush.offset.checkpoint.interval.ms": "4000",
	"replica.lag.time.max.ms":                 "1500",
	"zookeeper.session.timeout.ms":            strconv.FormatInt(sessionTimeout.Milliseconds(), 10),
	"leader.imbalance.check.interval.seconds": "7",

	"transaction.abort.timed.out.transaction.cleanup.interval.ms": "1000",
}

func newHost(w *world, id kafka.BrokerID) *host {
	h := &host{world: w, id: id, name: strconv.Itoa(int(id)), disk: w.newDisk(), replicas: map[*partition]*copyOfLog{}}
	h.advertised = kafka.Broker{ID: id, Endpoints: []kafka.Endpoint{{Listener: listener, Host: "broker-" + h.name, Port: 9092}}}
	settings := maps.Clone(brokerSettings)
	settings["broker.id"], settings["klamm.log.dir.reserved.bytes"] = h.name, pick(w, []string{"0", "2048"})
	if w.flush {
		settings["log.flush.interval.messages"] = "1"
	}
	if w.archive != nil {
		maps.Copy(settings, tieredBrokerSettings)
	}
	var err error
	h.settings, _, err = config.FromMap(settings)
	w.must(err)
	return h
}

// lacksReserve reports whether the disk can fill up in the middle of a truncation.
func (h *host) lacksReserve() bool { return h.settings.LogDirReservedBytes == 0 }

func (w *world) newDisk() *vfs.Mem {
	disk := vfs.NewMem()
	disk.Now = w.clock
	return disk
}

// boot starts the broker, once ZooKeeper has let go of its last session.
func (h *host) boot() {
	w := h.world
	lingers, err := member.FindPredecessor(w.observer, h.advertised, true)
	if w.must(err); lingers {
		w.after(100*time.Millisecond, h.boot)
		return
	}
	w.log("broker %d starts", h.id)
	p := &process{host: h, mayGiveUp: h.fullUntil > w.elapsed && h.lacksReserve()}
	if w.elapsed > 0 && w.faulty() && w.oneIn(6) {
		p.crashSoon(crashedInStart, 40)
	}
	switch err := p.open(); {
	case p.dead:
	case err == nil:
		p.run()
	default:
		w.must(fmt.Errorf("broker %d cannot start: %w", h.id, err))
	}
}

// open follows the start in package broker.
func (p *process) open() (err error) {
	w, entropy := p.world, p.world.newEntropy()
	logs, err := p.newLogging()
	if err != nil {
		return err
	}
	if p.session, err = w.tree.Connect(background); err != nil {
		return err
	}
	dirs, err := logstore.LockOn(p.disk, p.settings.LogDirs)
	if err != nil {
		return err
	}
	identity, err := member.Identify(p.session, p.settings, dirs.Identity(), entropy)
	if err != nil {
		return err
	}
	p.Node, err = node.Open(background, w.archive.equip(p, node.Options{
		Config: p.settings, Logging: logs, Dirs: dirs, Identity: identity, Store: p.session,
		Now: w.clock, Random: entropy, RecoveryThreads: 1,
		DriveFetcher: func(leader kafka.BrokerID, fetcher *replica.Fetcher) {
			p.drive("fetcher", fetcher, func() kafka.BrokerID { return leader })
		},
		DriveCourier: func(to kafka.BrokerID, courier peer.Caller) {
			p.drive("courier", courier, func() kafka.BrokerID { return to })
		},
	}))
	if err != nil {
		return err
	}
	return p.Register(w.now, p.advertised)
}

// run starts the loops of a broker that has registered.
func (p *process) run() {
	w := p.world
	p.process = p
	p.server = p.Serve(p, &peer.ProducerIDs{Allot: func(context.Context) (zkstore.ProducerIDBlock, error) {
		return p.session.AllocateProducerIDs(p.id)
	}})
	p.witness()
	p.lostWrites = false
	p.stand()
	p.keeper, p.reader = w.spawn(p, p.Member.Wake(), p.stepSession), w.spawn(p, nil, p.readInbox)
	w.spawn(p, nil, func() time.Time { return p.orSoon(p.Logs.Maintain(w.now)) })
	for _, part := range p.Steppers() {
		w.spawn(p, part.Wake(), func() time.Time { return part.Step(w.now) })
	}
	p.drive("proposer", p.Replicas.Proposer(), func() kafka.BrokerID { return p.Cluster.Current().Controller })
}

// orSoon is for a loop that hears its news late, as it looks only now and then.
func (p *process) orSoon(again time.Time) time.Time {
	return wakeup.Earliest(again, p.world.now.Add(p.world.upTo(time.Second)))
}

func (p *process) newLogging() (*logging.Logs, error) {
	if p.world.tracing() {
		return logging.New(traceWriter{p}, "INFO")
	}
	return logging.New(io.Discard, "FATAL")
}

// traceWriter puts a broker's own log into the trace, without the real time
// that starts each line.
type traceWriter struct{ process *process }

func (t traceWriter) Write(line []byte) (int, error) {
	if _, text, _ := bytes.Cut(bytes.TrimSpace(line), []byte(" ")); !t.process.dead {
		t.process.world.log("broker %d logs: %s", t.process.id, text)
	}
	return len(line), nil
}

// stepSession is the loop that keeps a session, in package broker.
func (p *process) stepSession() time.Time {
	w := p.world
	if !p.session.Connected() {
		p.candidate.end()
		var err error
		p.session, err = w.tree.Connect(background)
		w.must(err)
		p.Member.Attach(p.session)
	}
	again, err := p.Step(w.now)
	switch {
	case p.dead:
	case err != nil && p.mayGiveUp:
		w.log("broker %d gives up: %v", p.id, err)
		p.exit()
	case err != nil:
		w.must(fmt.Errorf("broker %d gives up: %w", p.id, err))
	case p.candidate.run.ended && p.Member.Registered():
		p.stand()
	}
	return p.orSoon(again)
}

// drive is peer.Drive. Like the broker's connections, it finds only a broker
// that the metadata shows.
func (p *process) drive(role string, caller peer.Caller, target func() kafka.BrokerID) {
	w, l, waiting := p.world, p.newLink(role), false
	var loop *task
	loop = w.spawn(p, caller.Wake(), func() time.Time {
		if waiting {
			return time.Time{}
		}
		request, again := caller.Next(w.now)
		if waiting = request != nil; !waiting {
			return again
		}
		to := target()
		if l.conn == nil && !p.Cluster.Current().IsLive(to) {
			to = kafka.NoBroker
		}
		l.send(to, request, func(response kmsg.Response, err error) {
			caller.Done(w.now, response, err)
			waiting = false
			loop.poke()
		})
		return time.Time{}
	})
}

// Active implements node.Controller.
func (p *process) Active() bool { return p.candidate.Active() }

// Handle implements node.Controller.
func (p *process) Handle(_ context.Context, request kmsg.Request) (kmsg.Response, error) {
	if p.Active() && p.candidate.run.blockedUntil > p.world.elapsed {
		return nil, errors.New("the controller is waiting for ZooKeeper")
	}
	return p.candidate.Handle(p.world.now, request), nil
}

// TopicConfigChanged implements node.Controller.
func (p *process) TopicConfigChanged(topic string) { p.candidate.TopicConfigChanged(topic) }

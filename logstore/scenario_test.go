package logstore

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"
	"github.com/stretchr/testify/require"

	"klamm/internal/logcheck"
	"klamm/internal/logfile"
	"klamm/internal/record"
	"klamm/internal/record/recordtest"
	"klamm/internal/vfs"
	"klamm/kafka"
)

// TestScenarios runs the files in testdata. The commands are:
//
//	open, set                 with topic settings, one a line
//	append, replicate         with batches, one a line; see parseBatch
//	epoch n=, commit [to=], truncate to=, restart at=, start at=
//	wait for=                 moves the clock and does the background work
//	reopen, kill, power-cut
//	offsets, batches, files, cat file=, remove file=, corrupt file= at=
//	read from= [committed], find time=, end-of epoch=, damage, set-aside, inspect
func TestScenarios(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		s := new(scenario)
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			s.TestData, s.out = d, nil
			if d.Cmd == "open" {
				s.rig = newRig(t, strings.Fields(d.Input)...).open()
			} else {
				s.run()
			}
			return strings.Join(s.out, "\n")
		})
	})
}

type scenario struct {
	*rig
	*datadriven.TestData

	out []string
}

func (s *scenario) say(format string, args ...any) {
	s.out = append(s.out, fmt.Sprintf(format, args...))
}

func (s *scenario) ok(err error) bool {
	if err != nil {
		s.say("%v: %v", kafka.CodeOf(err), err)
	}
	return err == nil
}

func (s *scenario) text(key string) (value string) {
	s.ScanArgs(s.t, key, &value)
	return value
}

func (s *scenario) number(text string) int64 {
	n, err := strconv.ParseInt(text, 10, 64)
	require.NoError(s.t, err)
	return n
}

func (s *scenario) offset(key string) kafka.Offset { return kafka.Offset(s.number(s.text(key))) }

// path finds a file of the log or of its directory. A segment's name needs no zeros.
func (s *scenario) path() string {
	name := s.text("file")
	if dot := strings.IndexByte(name, '.'); name[0] <= '9' && dot > 0 {
		name = strings.Repeat("0", 20-dot) + name
	}
	return filepath.Join(s.log.Dir(), orders.String(), name)
}

func (s *scenario) run() {
	switch s.Cmd {
	case "set":
		s.settings = settingsOf(s.t, strings.Fields(s.Input)...)
		s.store.Reconfigure(orders.Topic)
	case "append", "replicate":
		s.append()
	case "epoch":
		s.epoch = kafka.LeaderEpoch(s.offset("n"))
		s.ok(s.log.BeginEpoch(s.epoch))
	case "commit":
		if s.log.SetHighWatermark(logfile.Everything); s.HasArg("to") {
			s.log.SetHighWatermark(s.offset("to"))
		}
	case "truncate":
		s.ok(s.log.TruncateTo(s.offset("to")))
	case "restart":
		s.ok(s.log.RestartAt(s.offset("at")))
	case "start":
		s.ok(s.log.AdvanceStart(s.offset("at")))
	case "set-aside":
		s.ok(s.log.SetDamageAside())
	case "wait":
		d, err := time.ParseDuration(s.text("for"))
		require.NoError(s.t, err)
		s.pass(d)
	case "reopen":
		s.reopen()
	case "kill":
		s.restartOn(s.mem().AfterKill())
	case "power-cut":
		s.restartOn(s.mem().AfterPowerCut(nil))
	case "remove":
		require.NoError(s.t, s.fs.Remove(s.path()))
	case "corrupt":
		content, err := vfs.ReadFile(s.fs, s.path())
		require.NoError(s.t, err)
		content[s.offset("at")] ^= 0x40
		require.NoError(s.t, vfs.WriteFile(s.fs, s.path(), content))
	default:
		s.look()
	}
}

func (s *scenario) look() {
	switch s.Cmd {
	case "offsets":
		o := s.log.Offsets()
		s.say("start=%d stable=%d committed=%d end=%d", o.Start, o.LastStable, o.HighWatermark, o.End)
	case "files":
		entries, err := s.fs.List(filepath.Join(s.log.Dir(), orders.String()))
		require.NoError(s.t, err)
		var names []string
		for _, entry := range entries {
			names = append(names, strings.TrimPrefix(entry.Name, strings.Repeat("0", 18)))
		}
		s.say("%s", strings.Join(names, " "))
	case "cat":
		content, err := vfs.ReadFile(s.fs, s.path())
		require.NoError(s.t, err)
		s.say("%s", content)
	case "batches":
		s.batches()
	case "read":
		s.read()
	case "find":
		found, ok, err := s.log.FindTime(kafka.Timestamp(s.offset("time")))
		if s.ok(err) && ok {
			s.say("%+v", found)
		}
	case "end-of":
		epoch, end := s.log.EndOfEpoch(kafka.LeaderEpoch(s.offset("epoch")))
		s.say("epoch=%d end=%d", epoch, end)
	case "damage":
		if s.log.Damaged() {
			s.say("%v (blocks: %v)", &s.log.damage.Damage, s.log.damage.blocks)
		}
	case "inspect":
		for _, problem := range logcheck.Inspect(s.t.Context(), s.fs, s.dirs).Problems {
			s.say("%v (harmless: %v)", problem, problem.Harmless)
		}
	default:
		s.Fatalf(s.t, "unknown command")
	}
}

// parseBatch reads a line such as "producer=7/0/5 txn time=3 a:1 b:". The producer
// is id/epoch/sequence, and each record is key:value. "commit" or "abort" makes it
// a marker, with the sequence as coordinator epoch. For replicate, at= and epoch=
// place it, and magic= picks an old format.
func (s *scenario) parseBatch(line string) []byte {
	var batch recordtest.Batch
	var marker *record.Marker
	numbers := map[string]int64{"time": s.now.UnixMilli(), "at": 0, "epoch": int64(s.epoch), "magic": 2}
	for _, word := range strings.Fields(line) {
		name, value, _ := strings.Cut(word, "=")
		switch key, content, isRecord := strings.Cut(word, ":"); {
		case isRecord:
			batch.Records = append(batch.Records, recordtest.Record{Time: numbers["time"], Key: key, Value: content})
		case name == "producer":
			p := strings.Split(value, "/")
			batch.Producer = &recordtest.Producer{ID: s.number(p[0]), Epoch: int16(s.number(p[1])), Sequence: int32(s.number(p[2]))}
		case name == "txn":
			batch.Producer.Transactional = true
		case name == "gzip":
			batch.Codec = 1
		case name == "commit" || name == "abort":
			marker = &record.Marker{Commit: name == "commit", CoordinatorEpoch: batch.Producer.Sequence}
		default:
			numbers[name] = s.number(value)
		}
	}
	var encoded record.Batch
	switch {
	case numbers["magic"] < 2:
		return recordtest.Messages(int8(numbers["magic"]), batch.Codec, numbers["at"], batch.Records...)
	case marker != nil:
		encoded = marker.Batch(kafka.ProducerID(batch.Producer.ID), kafka.ProducerEpoch(batch.Producer.Epoch), kafka.TimestampOf(s.now))
	default:
		encoded = batch.Bytes()
	}
	encoded.Stamp(kafka.Offset(numbers["at"]), kafka.LeaderEpoch(numbers["epoch"]))
	return encoded
}

func (s *scenario) append() {
	var fetched []byte
	for line := range strings.Lines(s.Input) {
		batch := record.Batch(s.parseBatch(line))
		if s.Cmd == "replicate" {
			fetched = append(fetched, batch...)
			continue
		}
		var err error
		if !batch.Header().Has(record.Control) {
			batch, err = s.log.Check(batch, 11, s.now)
		}
		var appended Appended
		if err == nil {
			appended, err = s.log.Append(batch, s.epoch, s.now)
		}
		if s.ok(err) && appended.Duplicate {
			s.say("duplicate of %d-%d", appended.First, appended.Last)
		}
	}
	s.ok(s.log.AppendReplicated(fetched, s.epoch, s.now))
}

func (s *scenario) read() {
	upTo := ToEnd
	if s.HasArg("committed") {
		upTo = ToLastStable
	}
	found, err := s.log.Read(s.offset("from"), upTo, 1<<20, true)
	if found.Release(); s.ok(err) {
		records, _ := s.consume(s.offset("from"), upTo, 1<<20)
		s.say("%s", listRecords(records))
	}
}

func listRecords(records []recordtest.Record) string {
	var words []string
	for _, r := range records {
		words = append(words, fmt.Sprintf("%d/%s:%s", r.Offset, r.Key, r.Value))
	}
	return strings.Join(words, " ")
}

func (s *scenario) batches() {
	_, headers := s.consume(s.log.Offsets().Start, ToEnd, 1<<20)
	records := s.all()
	for _, h := range headers {
		own := slices.DeleteFunc(slices.Clone(records), func(r recordtest.Record) bool {
			return r.Offset < int64(h.First) || r.Offset > int64(h.Last)
		})
		words := []string{fmt.Sprintf("%d-%d", h.First, h.Last), listRecords(own)}
		if h.Count == 0 {
			words = append(words, "empty")
		}
		if h.Has(record.Control) {
			words = append(words, "marker")
		}
		if h.Has(record.DeleteHorizon) {
			words = append(words, fmt.Sprintf("horizon=%v", time.UnixMilli(int64(h.BaseTimestamp)).Sub(s.now)))
		}
		s.say("%s", strings.Join(strings.Fields(strings.Join(words, " ")), " "))
	}
}

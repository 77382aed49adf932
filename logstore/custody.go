package logstore

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"klamm/internal/logfile"
	"klamm/internal/vfs"
	"klamm/kafka"
)

// custody is a directory's proof that it holds all that was ever written to it.
// There are two proofs. The system has not restarted since the file was written,
// so the page cache has kept whatever a killed broker left unsynced. Or Klamm
// synced everything as it stopped.
//
// Kafka's marker of a clean stop proves nothing by itself, since a Java broker
// also writes one when it fails to start after a crash. So the file names the
// very marker that Klamm wrote, which any later run replaces.
type custody struct {
	Version int    `json:"version"`
	Boot    string `json:"boot"`
	Marker  int64  `json:"clean_shutdown_ns,omitempty"` // The marker's modification time.
	// Dirs are all of the broker's. One that leaves log.dirs cannot speak for itself.
	Dirs []string `json:"log_dirs"`
}

const custodyVersion = 1

// Doubt says why the logs may hold less than they did, or is nil if they cannot.
// The doubt outlasts any restart, until Vouch is called.
func (s *Store) Doubt() error {
	var doubts []error
	for _, dir := range s.dirs {
		doubts = append(doubts, dir.about(dir.doubt), dir.err())
	}
	return errors.Join(doubts...)
}

// Vouch takes the logs as they are now for whole. It comes after any doubt has
// been made known, and before the first append.
func (s *Store) Vouch() {
	for _, dir := range s.online() {
		dir.doubt = nil
		// The checkpoint forgets the logs that are gone. After a failure, the next start has its doubts.
		_ = dir.failed(errors.Join(dir.save(highWatermarks), dir.writeCustody()))
	}
}

func (d *directory) writeCustody() error {
	proof, _ := json.Marshal(custody{Version: custodyVersion, Boot: d.disk.Boot(), Marker: d.markerTime(), Dirs: d.store.paths()})
	return vfs.ReplaceDurably(d.disk, filepath.Join(d.path, logfile.Custody), proof)
}

func (s *Store) paths() (paths []string) {
	for _, dir := range s.dirs {
		paths = append(paths, dir.path)
	}
	return paths
}

// forfeitCustody follows a failure that may have dropped writes. If the disk
// refuses this too, the notice in ZooKeeper has to do.
func (s *Store) forfeitCustody() {
	for _, dir := range s.dirs {
		if dir.err() != nil {
			_ = dir.disk.Remove(filepath.Join(dir.path, logfile.Custody))
		}
	}
}

// markerTime is 0 if there is no marker.
func (d *directory) markerTime() int64 {
	info, err := d.disk.Stat(filepath.Join(d.path, logfile.CleanShutdown))
	if err != nil {
		return 0
	}
	return info.ModTime.UnixNano()
}

// examine looks for reasons to doubt the directory. It comes before recovery,
// which removes the evidence, and so removes the proof first if there is one.
func (d *directory) examine(found *folders) error {
	if d.doubt = d.checkCustody(); d.doubt == nil {
		d.doubt = d.checkFolders(found)
	}
	return d.recordDoubt()
}

func (d *directory) recordDoubt() error {
	if d.doubt == nil {
		return nil
	}
	return d.disk.Remove(filepath.Join(d.path, logfile.Custody))
}

func (d *directory) checkCustody() error {
	text, err := vfs.ReadFile(d.disk, filepath.Join(d.path, logfile.Custody))
	if errors.Is(err, fs.ErrNotExist) {
		return errors.New("it is new, or Klamm has not vouched for it")
	}
	var proof custody
	switch {
	case err != nil || json.Unmarshal(text, &proof) != nil || proof.Version != custodyVersion:
		return fmt.Errorf("%s cannot be read", logfile.Custody)
	case slices.ContainsFunc(proof.Dirs, func(path string) bool { return !slices.Contains(d.store.paths(), path) }):
		return fmt.Errorf("log.dirs has lost one of %q", proof.Dirs)
	case proof.Boot != "" && proof.Boot == d.disk.Boot(), proof.Marker != 0 && proof.Marker == d.markerTime():
		return nil
	}
	return errors.New("the system has restarted, and the last broker to use it did not sync it first or was not Klamm")
}

// checkFolders notices a partition's folder that was removed by hand.
func (d *directory) checkFolders(found *folders) error {
	committed := d.checkpoints.saved[highWatermarks]
	for _, tp := range slices.SortedFunc(maps.Keys(committed), kafka.TopicPartition.Compare) {
		if committed[tp] > 0 && d.store.logs[tp] == nil && !found.doomed[tp] {
			return fmt.Errorf("the log of %v is gone", tp)
		}
	}
	return nil
}

// checkEnds notices a log that was cut by hand, once recovery has found its end.
func (d *directory) checkEnds() error {
	for _, l := range d.allLogs() {
		if committed := d.checkpoints.saved[highWatermarks][l.partition]; d.doubt == nil && l.end < committed {
			d.doubt = fmt.Errorf("the log of %v ends at offset %d, and had reached %d", l.partition, l.end, committed)
			return d.recordDoubt()
		}
	}
	return nil
}

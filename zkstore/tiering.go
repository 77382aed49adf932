package zkstore

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"klamm/kafka"
	"klamm/zkstore/internal/tree"
)

const (
	tierSessionsPath = "/klamm/tiering/sessions"
	tierTopicsPath   = "/klamm/tiering/topics"

	tierPointerVersion = 1
)

// TierKey names a partition apart from any other that has had its name.
type TierKey struct {
	TopicID   kafka.TopicID
	Partition kafka.PartitionID
}

func tierTopicPath(id kafka.TopicID) string { return tree.Join(tierTopicsPath, id.String()) }

func tierPointerPath(key TierKey) string {
	return tree.Join(tierTopicPath(key.TopicID), strconv.Itoa(int(key.Partition)))
}

// TierPointer says what the object store holds of a partition.
type TierPointer struct {
	// Folder holds the objects. A pointer that is made anew gets a new one.
	Folder string `json:"folder"`
	// Start is where the log starts. The store has it from there up to End.
	Start kafka.Offset `json:"start"`
	End   kafka.Offset `json:"end"`
	// LastEpoch is the leader epoch of the record at End-1, or NoLeaderEpoch if
	// compaction has removed it.
	LastEpoch kafka.LeaderEpoch `json:"last_epoch"`
	// Writer is the epoch of the leader that wrote the pointer.
	Writer   kafka.LeaderEpoch `json:"writer_epoch"`
	Manifest TierObject        `json:"manifest,omitzero"`
	// Restored is true while every replica has the whole log on its own disk.
	Restored bool `json:"restored,omitempty"`
}

// Empty reports whether the store holds no record that may be read.
func (p TierPointer) Empty() bool { return p.Start >= p.End }

// TierObject names an object, and says what it must contain.
type TierObject struct {
	Name string `json:"name"`
	Size int64  `json:"size"`
	CRC  uint32 `json:"crc32c"`
}

// StoredTierPointer is a pointer as it was read. The zero value is a missing one.
type StoredTierPointer struct {
	TierPointer
	Version Version
	Err     error // A *BadNodeError, if the znode cannot be used.
}

// Exists reports whether there was a usable pointer.
func (p StoredTierPointer) Exists() bool { return p.Folder != "" }

type tierPointerJSON struct {
	Version int `json:"version"`
	TierPointer
}

// TierPointers reads the pointers of those partitions that have one.
func (s *Store) TierPointers(keys []TierKey) (map[TierKey]StoredTierPointer, error) {
	found := make(map[TierKey]StoredTierPointer, len(keys))
	_, err := readEach(s, keys, tierPointerPath, func(key TierKey, node tree.Node) error {
		shape, err := decode[tierPointerJSON](node)
		switch {
		case err != nil:
		case shape.Version != tierPointerVersion:
			err = fmt.Errorf("it has version %d, and this Klamm knows only %d", shape.Version, tierPointerVersion)
		case shape.Folder == "" || !shape.Empty() && shape.Manifest.Name == "":
			err = errors.New(`it needs "folder" and "manifest"`)
		}
		found[key] = StoredTierPointer{TierPointer: shape.TierPointer, Version: node.Stat.Version}
		if err != nil {
			found[key] = StoredTierPointer{Err: &BadNodeError{Path: tierPointerPath(key), Version: node.Stat.Version, Err: err}}
		}
		return nil
	})
	return found, err
}

// ErrDeposed refuses a leader's write: the partition is in another epoch, or gone.
var ErrDeposed = errors.New("the partition has had an election since")

// SwapTierPointer replaces a pointer that is still as it was read, provided that
// the partition is still in the leader epoch next.Writer. After any error but
// ErrDeposed, only a read can tell what is stored.
func (s *Store) SwapTierPointer(topic string, key TierKey, old StoredTierPointer, next TierPointer) (StoredTierPointer, error) {
	path, data := tierPointerPath(key), encode(tierPointerJSON{tierPointerVersion, next})
	write, stored := tree.Set(path, data, old.Version), StoredTierPointer{TierPointer: next, Version: old.Version + 1}
	if !old.Exists() {
		write, stored.Version = tree.Create(path, data, tree.Persistent), 0
		if err := s.ensureTierOwner(topic, key.TopicID); err != nil {
			return old, err
		}
	}
	fence := statePath(kafka.TopicPartition{Topic: topic, Partition: key.Partition})
	err := untilNoRace(func() error { // A change of the ISR raises the state's version too.
		state, err := readOne(s, fence, parseState)
		if errors.Is(err, ErrNoNode) || err == nil && state.LeaderEpoch != next.Writer {
			return ErrDeposed
		} else if err != nil {
			return err
		}
		_, err = s.commit(tree.Check(fence, Version(state.PartitionEpoch)), write)
		return err
	})
	return stored, err
}

// TierOwner names the topic's znode that an id's pointers were made for. Unlike
// the id, this outlasts a tool that rewrites the znode.
type TierOwner struct {
	Topic   string `json:"topic"`
	Created Zxid   `json:"created_zxid"`
}

func (s *Store) ensureTierOwner(topic string, id kafka.TopicID) error {
	node, err := s.get(topicPath(topic))
	if errors.Is(err, ErrNoNode) {
		return ErrDeposed
	} else if err != nil {
		return err
	}
	if err := s.ensureEach(tree.Lineage(tierTopicsPath)); err != nil {
		return err
	}
	return s.ensure(tierTopicPath(id), encode(TierOwner{Topic: topic, Created: node.Stat.Czxid}))
}

// TierOwners reads the owners of those ids that have a readable one.
func (s *Store) TierOwners(ids []kafka.TopicID) (map[kafka.TopicID]TierOwner, error) {
	found := make(map[kafka.TopicID]TierOwner, len(ids))
	_, err := readEach(s, ids, tierTopicPath, func(id kafka.TopicID, node tree.Node) error {
		owner, err := decode[TierOwner](node)
		if err == nil {
			found[id] = owner
		}
		return err
	})
	return found, err
}

// TieredTopics lists the topics that have pointers, or have had.
func (s *Store) TieredTopics() (ids []kafka.TopicID, err error) {
	names, err := s.list(tierTopicsPath)
	for _, name := range names {
		if id, err := kafka.ParseTopicID(name); err == nil {
			ids = append(ids, id)
		}
	}
	return ids, err
}

// TierPointersOf reads all of a topic's pointers.
func (s *Store) TierPointersOf(topic Topic) (map[TierKey]StoredTierPointer, error) {
	var keys []TierKey
	for _, partition := range slices.Sorted(maps.Keys(topic.Partitions)) {
		keys = append(keys, TierKey{topic.ID, partition})
	}
	return s.TierPointers(keys)
}

// DeleteTierPointers removes what is left of a deleted topic.
func (s *Store) DeleteTierPointers(id kafka.TopicID) error {
	return writer{store: s}.deleteTrees([]string{tierTopicPath(id)})
}

func tierSessionName(id tree.SessionID) string { return fmt.Sprintf("%x", uint64(id)) }

// AnnounceTiering says that the broker which registers in this session can read
// and follow tiered partitions.
func (s *Store) AnnounceTiering() error {
	if err := s.ensureEach(tree.Lineage(tierSessionsPath)); err != nil {
		return err
	}
	_, err := s.commit(tree.Create(tree.Join(tierSessionsPath, tierSessionName(s.session.ID())), nil, tree.Ephemeral))
	return ignoring(ErrExists, err)
}

// BrokersWithoutTiering lists the ids of the live brokers that have not announced
// it: Java brokers, and Klamm's with tiering off.
func (s *Store) BrokersWithoutTiering() (without []string, err error) {
	ids, err := s.list(brokersPath)
	if err != nil {
		return nil, err
	}
	// A broker announces first, so the sessions are listed after the brokers.
	sessions, err := s.list(tierSessionsPath)
	if err != nil {
		return nil, err
	}
	_, err = readEach(s, ids, func(id string) string { return tree.Join(brokersPath, id) }, func(id string, node tree.Node) error {
		if !slices.Contains(sessions, tierSessionName(node.Stat.EphemeralOwner)) {
			without = append(without, id)
		}
		return nil
	})
	return without, err
}

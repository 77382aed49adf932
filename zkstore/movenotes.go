package zkstore

import (
	"errors"

	"klamm/kafka"
	"klamm/zkstore/internal/tree"
)

const moveNotesPath = "/klamm/reassignments"

// MoveNotes is what the controller remembers about a topic's reassignments
// beyond what Kafka's znodes have room for. Java brokers never read it.
type MoveNotes struct {
	Topic   string
	ID      kafka.TopicID
	Origin  map[kafka.PartitionID][]kafka.BrokerID // The replicas before a move, in their order.
	Retired map[kafka.PartitionID][]kafka.BrokerID // Brokers that have yet to delete a log that moved away.
}

type moveNotesJSON struct {
	Version int        `json:"version"`
	ID      string     `json:"topic_id"`
	Origin  replicaMap `json:"origin,omitempty"`
	Retired replicaMap `json:"retired,omitempty"`
}

func moveNotesOf(topic string) string { return tree.Join(moveNotesPath, topic) }

// MoveNotes reads the notes of every topic that has some.
func (s *Store) MoveNotes() (found []MoveNotes, skipped []*BadNodeError, err error) {
	topics, err := s.list(moveNotesPath)
	if err != nil {
		return nil, nil, err
	}
	skipped, err = readEach(s, topics, moveNotesOf, func(topic string, node tree.Node) error {
		shape, err := decode[moveNotesJSON](node)
		if err != nil {
			return err
		}
		id, err := kafka.ParseTopicID(shape.ID)
		if err == nil {
			found = append(found, MoveNotes{topic, id, shape.Origin, shape.Retired})
		}
		return err
	})
	return found, skipped, err
}

// WriteMoveNotes creates or replaces the notes of some topics.
func (f *Fence) WriteMoveNotes(all []MoveNotes) error {
	sets := mapSlice(all, func(notes MoveNotes) tree.Op {
		data := encode(moveNotesJSON{1, notes.ID.String(), notes.Origin, notes.Retired})
		return tree.Set(moveNotesOf(notes.Topic), data, AnyVersion)
	})
	var creates, updates []tree.Op
	for i, read := range f.store.session.Get(mapSlice(sets, func(op tree.Op) string { return op.Path })...) {
		if errors.Is(read.Err, ErrNoNode) {
			creates = append(creates, tree.Create(sets[i].Path, sets[i].Data, tree.Persistent))
		} else {
			updates = append(updates, sets[i])
		}
	}
	if len(creates) > 0 {
		if err := f.store.ensureEach(tree.Lineage(moveNotesPath)); err != nil {
			return err
		}
	}
	return f.commitIgnoring(nil, append(creates, updates...))
}

// DeleteMoveNotes deletes the notes of those of the topics that have any.
func (f *Fence) DeleteMoveNotes(topics []string) error {
	return f.deleteEach(mapSlice(topics, moveNotesOf))
}

package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/internal/wire/wiretest"
	"klamm/kafka"
)

const groupCount = 4

// committer commits ever higher offsets for a few groups, each offset once.
type committer struct {
	link
	home, subject *partition
	latest        kafka.Offset
	waiting       bool
	// possible are the offsets that each group may have now.
	possible [groupCount][]kafka.Offset
	// unanswered are those whose request may arrive at any later time.
	unanswered [groupCount][]kafka.Offset
}

func startCommitter(home, subject *partition) *committer {
	c := &committer{link: home.world.newClientLink("committer"), home: home, subject: subject}
	for group := range c.possible {
		c.possible[group] = []kafka.Offset{kafka.NoOffset}
	}
	c.world.repeat(time.Second, c.commit)
	return c
}

func groupName(group int) string { return fmt.Sprintf("group-%d", group) }

func (c *committer) commit() {
	if c.waiting {
		return
	}
	w := c.world
	c.latest, c.waiting = c.latest+1, true
	group, offset := w.random.IntN(groupCount), c.latest
	request := &kmsg.OffsetCommitRequest{Version: 8, Group: groupName(group), Generation: -1, Topics: []kmsg.OffsetCommitRequestTopic{{
		Topic: c.subject.name, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: int64(offset), LeaderEpoch: -1}},
	}}}
	c.send(c.home.leader(), request, func(response kmsg.Response, err error) {
		switch c.waiting = false; {
		case err != nil:
			c.unanswered[group] = append(c.unanswered[group], offset)
		case wiretest.Outcome(response) == kafka.NoError:
			w.note(offsetCommitted, "%d for %s", offset, request.Group)
			c.possible[group] = []kafka.Offset{offset}
		default:
			c.possible[group] = append(c.possible[group], offset)
		}
	})
}

func (c *committer) unfinished() error {
	if c.waiting {
		return fmt.Errorf("%s has no answer", c.name)
	}
	return nil
}

func (c *committer) audit() error {
	names := make([]string, groupCount)
	for group := range names {
		names[group] = groupName(group)
	}
	offsets, err := c.fetchOffsets(c.home, c.subject, names)
	for group, offset := range offsets {
		if !slices.Contains(c.possible[group], offset) && !slices.Contains(c.unanswered[group], offset) {
			return fmt.Errorf("lost: %s has the offset %d, and not one of %v", names[group], offset, c.possible[group])
		}
	}
	return err
}

// fetchOffsets runs the healed cluster until it has told the stable offset that
// each group has for partition 0 of a topic.
func (l *link) fetchOffsets(home, subject *partition, groups []string) (offsets []kafka.Offset, err error) {
	request := &kmsg.OffsetFetchRequest{Version: 8, RequireStable: true}
	for _, group := range groups {
		request.Groups = append(request.Groups, kmsg.OffsetFetchRequestGroup{
			Group: group, Topics: []kmsg.OffsetFetchRequestGroupTopic{{Topic: subject.name, Partitions: []int32{0}}},
		})
	}
	waiting := false
	err = l.world.await(func() error {
		if len(offsets) == len(groups) {
			return nil
		}
		if !waiting {
			waiting = true
			l.send(home.state.Leader, request, func(response kmsg.Response, err error) {
				if waiting = false; err == nil {
					offsets = offsetsIn(response.(*kmsg.OffsetFetchResponse))
				}
			})
		}
		return fmt.Errorf("%s has no stable offset", groups[len(offsets)])
	})
	return offsets, err
}

// offsetsIn stops at the first error.
func offsetsIn(response *kmsg.OffsetFetchResponse) (offsets []kafka.Offset) {
	for _, group := range response.Groups {
		if group.ErrorCode != 0 || group.Topics[0].Partitions[0].ErrorCode != 0 {
			break
		}
		offsets = append(offsets, kafka.Offset(group.Topics[0].Partitions[0].Offset))
	}
	return offsets
}

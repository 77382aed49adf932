package page

import (
	"context"
	"net/http"
	"net/url"
	"slices"

	"klamm/broker/internal/console/survey"
	"klamm/broker/internal/metadata"
)

// Viewer is whoever looks at the console.
type Viewer interface {
	Name() string
	May(Sight) bool
}

// Sight is one thing to look at.
type Sight struct {
	Subject Subject
	Name    string // Of the topic or group.
}

// Subject is a kind of thing to look at.
type Subject int

// Live brokers and the controller are no Subject: Kafka tells every client of them.
const (
	Topic         Subject = iota // That it exists, its replicas, offsets and size.
	TopicRecords                 // Asked only of a topic that may be seen.
	TopicSettings                // The same.
	Group                        // That it exists, its members and offsets.
	Operations                   // Disks and reassignments.
	Znodes                       // The whole tree, which names every topic and user.
)

// Anyone is the viewer of a cluster that is not secured.
type Anyone struct{}

// Name implements Viewer.
func (Anyone) Name() string { return "" }

// May implements Viewer.
func (Anyone) May(Sight) bool { return true }

// visit is one request by one viewer.
type visit struct {
	*console
	ctx      context.Context
	query    url.Values
	viewer   Viewer
	verdicts map[Sight]bool
}

// may asks the viewer once for each thing, so that an answer agrees with itself.
func (v *visit) may(subject Subject, name string) bool {
	sight := Sight{subject, name}
	verdict, asked := v.verdicts[sight]
	if !asked {
		verdict = v.viewer.May(sight)
		v.verdicts[sight] = verdict
	}
	return verdict
}

func (v *visit) sample() *survey.Sample { return v.Surveyor.Sample(v.ctx) }

// topics lists the topics that the viewer may see, by name.
func (v *visit) topics(cluster *metadata.Cluster) (topics []*metadata.Topic) {
	for _, name := range cluster.TopicNames() {
		if v.may(Topic, name) {
			topics = append(topics, cluster.Topic(name))
		}
	}
	return topics
}

func (v *visit) topic(name string) (*metadata.Topic, error) {
	if topic := v.Cluster.Current().Topic(name); topic != nil && v.may(Topic, name) {
		return topic, nil
	}
	return nil, refuse(http.StatusNotFound, "there is no topic %q that you may see", name)
}

// groups lists the groups that the viewer may see, by name.
func (v *visit) groups(sample *survey.Sample) []*survey.Group {
	return slices.DeleteFunc(slices.Clone(sample.Groups), func(g *survey.Group) bool { return !v.may(Group, g.Name) })
}

// moves keeps the reassignments of topics that the viewer may see.
func (v *visit) moves(all []survey.Move) []survey.Move {
	return slices.DeleteFunc(slices.Clone(all), func(m survey.Move) bool { return !v.may(Topic, m.Partition.Topic) })
}

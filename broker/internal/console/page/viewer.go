package page

import (
	"context"
	"net/http"
	"net/url"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/auth"
	"klamm/broker/internal/console"
	"klamm/broker/internal/console/survey"
	"klamm/broker/internal/metadata"
)

// subject is a kind of thing to look at. Live brokers and the controller are
// none, since Kafka tells every client of them.
type subject int

const (
	seeTopic      subject = iota // That it exists, its replicas, offsets and size.
	seeRecords                   // Of a topic.
	seeSettings                  // Of a topic.
	seeGroup                     // That it exists, its members and offsets.
	seeOperations                // Disks, addresses and reassignments.
	seeZnodes                    // The whole tree, which names every topic and user.
)

// sight is one thing to look at.
type sight struct {
	subject subject
	name    string // Of the topic or group.
}

// visit is one request by one viewer.
type visit struct {
	*pages
	ctx      context.Context
	query    url.Values
	viewer   auth.Subject
	verdicts map[sight]bool
}

// may decides once for each thing, so that an answer agrees with itself while
// the ACLs change.
func (v *visit) may(subject subject, name string) bool {
	verdict, decided := v.verdicts[sight{subject, name}]
	if !decided {
		verdict = v.entitled(subject, name)
		v.verdicts[sight{subject, name}] = verdict
	}
	return verdict
}

// entitled asks for the right that a Kafka client needs to learn the same.
func (v *visit) entitled(subject subject, name string) bool {
	operation, resource := kmsg.ACLOperationDescribe, auth.Resource{Type: kmsg.ACLResourceTypeTopic, Name: name}
	switch subject {
	case seeTopic:
	case seeRecords:
		operation = kmsg.ACLOperationRead
	case seeSettings:
		operation = kmsg.ACLOperationDescribeConfigs
	case seeGroup:
		resource.Type = kmsg.ACLResourceTypeGroup
	case seeOperations:
		resource = auth.Cluster
	default:
		return v.Guard.Authorizer.Unrestricted(v.viewer.Principal)
	}
	return v.Guard.Authorizer.Allows(v.viewer, operation, resource)
}

func (v *visit) sample() *survey.Sample { return v.Surveyor.Sample() }

// topics lists the topics that the viewer may see, by name.
func (v *visit) topics(cluster *metadata.Cluster) (topics []*metadata.Topic) {
	for _, name := range cluster.TopicNames() {
		if v.may(seeTopic, name) {
			topics = append(topics, cluster.Topic(name))
		}
	}
	return topics
}

func (v *visit) topic(name string) (*metadata.Topic, error) {
	if topic := v.Cluster.Current().Topic(name); topic != nil && v.may(seeTopic, name) {
		return topic, nil
	}
	return nil, console.Refuse(http.StatusNotFound, "there is no topic %q that you may see", name)
}

// groups lists the groups that the viewer may see, by name.
func (v *visit) groups(sample *survey.Sample) []*survey.Group {
	return slices.DeleteFunc(slices.Clone(sample.Groups), func(g *survey.Group) bool { return !v.may(seeGroup, g.Name) })
}

// moves keeps the reassignments of topics that the viewer may see.
func (v *visit) moves(all []survey.Move) []survey.Move {
	return slices.DeleteFunc(slices.Clone(all), func(m survey.Move) bool { return !v.may(seeTopic, m.Partition.Topic) })
}

package page

import (
	"cmp"
	"maps"
	"slices"

	"klamm/broker/internal/console/survey"
	"klamm/kafka"
)

type overview struct {
	Brokers    []*brokerRow `json:"brokers"`
	Topics     int          `json:"topics"`
	Partitions int          `json:"partitions"`
	Groups     int          `json:"groups"`
	History    []point      `json:"history"`
}

// brokerRow is a live broker, or one that holds replicas and is down.
type brokerRow struct {
	ID         kafka.BrokerID `json:"id"`
	Live       bool           `json:"live"`
	Silent     bool           `json:"silent"`
	Controller bool           `json:"controller"`
	Rack       string         `json:"rack"`
	Endpoints  []string       `json:"endpoints"`
	Leaders    int            `json:"leaders"`
	Replicas   int            `json:"replicas"`
	Bytes      int64          `json:"bytes"`
	Rate       survey.Rate    `json:"rate"` // Of the partitions that it leads.
}

// point is one moment in the charts.
type point struct {
	At   kafka.Timestamp `json:"at"`
	Rate *survey.Rate    `json:"rate"`
	Lag  int64           `json:"lag"`
}

func (v *visit) overview() (any, error) {
	sample := v.sample()
	cluster := v.Cluster.Current()
	brokers := map[kafka.BrokerID]*brokerRow{}
	for _, broker := range cluster.Brokers {
		row := &brokerRow{
			ID: broker.ID, Live: true, Silent: slices.Contains(sample.Silent, broker.ID),
			Controller: broker.ID == cluster.Controller, Rack: broker.Rack, Endpoints: []string{},
		}
		for _, endpoint := range broker.Endpoints {
			if v.may(seeOperations, "") {
				row.Endpoints = append(row.Endpoints, endpoint.String())
			}
		}
		brokers[broker.ID] = row
	}
	o := overview{Groups: len(v.groups(sample)), History: v.history(sample, everything, everything)}
	for _, topic := range v.topics(cluster) {
		o.Topics++
		o.Partitions += len(topic.Partitions)
		for _, p := range topic.Partitions {
			tp := kafka.TopicPartition{Topic: topic.Name, Partition: p.ID}
			for _, id := range p.Replicas {
				if brokers[id] == nil {
					brokers[id] = &brokerRow{ID: id, Endpoints: []string{}}
				}
				row := brokers[id]
				row.Replicas++
				row.Bytes += sample.Sizes[id][tp]
				if id == p.Leader {
					row.Leaders++
					row.Rate = row.Rate.Plus(sample.Logs[tp].Rate)
				}
			}
		}
	}
	o.Brokers = slices.AppendSeq([]*brokerRow{}, maps.Values(brokers))
	slices.SortFunc(o.Brokers, func(a, b *brokerRow) int { return cmp.Compare(a.ID, b.ID) })
	return o, nil
}

func everything(string) bool { return true }

func only(wanted string) func(string) bool { return func(name string) bool { return name == wanted } }

// history sums each point over the chosen topics and groups that the viewer may see.
func (v *visit) history(sample *survey.Sample, topics, groups func(string) bool) []point {
	points := make([]point, len(sample.History))
	for i, past := range sample.History {
		var rate survey.Rate
		for topic, more := range past.Rates {
			if topics(topic) && v.may(seeTopic, topic) {
				rate = rate.Plus(more)
			}
		}
		points[i] = point{At: kafka.TimestampOf(past.At), Rate: ifKnown(rate, past.Rates != nil)}
		for of, lag := range past.Lags {
			if topics(of.Topic) && groups(of.Group) && v.may(seeTopic, of.Topic) && v.may(seeGroup, of.Group) {
				points[i].Lag += lag
			}
		}
	}
	return points
}

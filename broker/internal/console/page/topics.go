package page

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"klamm/broker/internal/console/survey"
	"klamm/broker/internal/metadata"
	"klamm/kafka"
)

type topicRow struct {
	Name       string      `json:"name"`
	Internal   bool        `json:"internal"`
	Partitions int         `json:"partitions"`
	Replicas   int         `json:"replicas"` // Of its first partition.
	Ailing     int         `json:"ailing"`
	Bytes      int64       `json:"bytes"` // On the leaders.
	Rate       survey.Rate `json:"rate"`
}

var topicRanking = ranking[topicRow]{
	"partitions": func(t topicRow) float64 { return float64(t.Partitions) },
	"ailing":     func(t topicRow) float64 { return float64(t.Ailing) },
	"bytes":      func(t topicRow) float64 { return float64(t.Bytes) },
	"records":    func(t topicRow) float64 { return t.Rate.Records },
}

func topicName(topic *metadata.Topic) string { return topic.Name }

func summarize(topic *metadata.Topic, sample *survey.Sample, placer placer) topicRow {
	row := topicRow{Name: topic.Name, Internal: kafka.IsInternalTopic(topic.Name), Partitions: len(topic.Partitions)}
	for _, p := range slices.Backward(topic.Partitions) {
		log := sample.Logs[kafka.TopicPartition{Topic: topic.Name, Partition: p.ID}]
		row.Replicas, row.Bytes, row.Rate = len(p.Replicas), row.Bytes+log.Bytes, row.Rate.Plus(log.Rate)
		if placer.ails(topic.Name, p) {
			row.Ailing++
		}
	}
	return row
}

func (v *visit) listTopics() (any, error) {
	sample := v.sample()
	placer := v.placer(sample)
	var rows []topicRow
	for _, topic := range matching(v, v.topics(placer.cluster), topicName) {
		rows = append(rows, summarize(topic, sample, placer))
	}
	if err := topicRanking.sort(rows, v.query.Get("sort")); err != nil {
		return nil, err
	}
	return pageOf(v, rows)
}

type topicDetail struct {
	topicRow
	ID       string              `json:"id"`
	Readable bool                `json:"readable"`
	Settings map[string]*string  `json:"settings"` // Its own overrides. Null if the viewer may not see them.
	Rows     paged[partitionRow] `json:"page"`
	Groups   []groupRow          `json:"groups"` // The first page of those that read it.
	History  []point             `json:"history"`
}

type partitionRow struct {
	placement
	LeaderEpoch kafka.LeaderEpoch `json:"leaderEpoch"`
	Start       *kafka.Offset     `json:"start"`
	End         *kafka.Offset     `json:"end"`
	Bytes       int64             `json:"bytes"`
	Rate        survey.Rate       `json:"rate"`
}

func (v *visit) describeTopic() (any, error) {
	topic, err := v.topic(v.query.Get("name"))
	if err != nil {
		return nil, err
	}
	page, err := pageOf(v, topic.Partitions)
	if err != nil {
		return nil, err
	}
	sample := v.sample()
	placer := v.placer(sample)
	detail := topicDetail{
		topicRow: summarize(topic, sample, placer), ID: topic.ID.String(), Readable: v.may(seeRecords, topic.Name),
		Settings: v.ownSettings(topic.Name), Groups: []groupRow{}, History: v.history(sample, only(topic.Name), everything),
		Rows: paged[partitionRow]{Rows: []partitionRow{}, Total: page.Total, First: page.First, Size: page.Size},
	}
	starts := v.Surveyor.Starts(topic.Name, page.Rows)
	for _, p := range page.Rows {
		tp := kafka.TopicPartition{Topic: topic.Name, Partition: p.ID}
		log, sampled := sample.Logs[tp]
		start, listed := starts[tp]
		detail.Rows.Rows = append(detail.Rows.Rows, partitionRow{
			placement: placer.place(topic.Name, p), LeaderEpoch: p.LeaderEpoch,
			Start: ifKnown(start, listed), End: ifKnown(log.End, sampled), Bytes: log.Bytes, Rate: log.Rate,
		})
	}
	for _, group := range v.groups(sample) {
		if row := v.summarizeGroup(group, sample, only(topic.Name)); row.Topics > 0 && len(detail.Groups) < pageSize {
			detail.Groups = append(detail.Groups, row)
		}
	}
	return detail, nil
}

func (v *visit) ownSettings(topic string) map[string]*string {
	if !v.may(seeSettings, topic) {
		return nil
	}
	own := map[string]*string{}
	for _, entry := range v.Settings.Broker().DescribeTopic(v.overrides([]string{topic})[topic]) {
		if entry.Source == kmsg.ConfigSourceDynamicTopicConfig {
			own[entry.Name] = entry.Value
		}
	}
	return own
}

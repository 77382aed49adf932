package page

import (
	"cmp"
	"net/http"
	"slices"

	"klamm/broker/internal/console"
	"klamm/broker/internal/console/survey"
	"klamm/broker/internal/metadata"
	"klamm/kafka"
)

// maxSearchBytes is the longest text that can be searched for.
const maxSearchBytes = 256

func (v *visit) records() (any, error) {
	topic, err := v.topic(v.query.Get("topic"))
	if err != nil {
		return nil, err
	}
	if !v.may(seeRecords, topic.Name) {
		return nil, console.Refuse(http.StatusForbidden, "you may not read topic %q", topic.Name)
	}
	query, err := v.recordQuery(topic)
	if err != nil {
		return nil, err
	}
	select {
	case v.readers <- struct{}{}:
		defer func() { <-v.readers }()
		return v.Surveyor.Read(v.ctx, query)
	default:
		return nil, console.Refuse(http.StatusTooManyRequests, "%d readings are under way already; try again in a moment", maxReaders)
	}
}

func (v *visit) recordQuery(topic *metadata.Topic) (survey.Query, error) {
	query := survey.Query{
		Topic: topic.Name, Partitions: topic.Partitions,
		Origin:   cmp.Or(survey.Origin(v.query.Get("from")), survey.Newest),
		Contains: []byte(v.query.Get("q")), Uncommitted: v.query.Get("uncommitted") == "true",
	}
	partition, partitionErr := v.number("partition", -1)
	at, atErr := v.number("at", -1)
	resumeIn, resumeInErr := v.number("nextPartition", -1)
	resumeAt, resumeAtErr := v.number("nextOffset", int64(kafka.NoOffset))
	if err := cmp.Or(partitionErr, atErr, resumeInErr, resumeAtErr); err != nil {
		return query, err
	}
	if query.At = at; resumeIn >= 0 {
		query.Resume = &survey.Position{Partition: kafka.PartitionID(resumeIn), Offset: kafka.Offset(resumeAt)}
	}
	if partition >= 0 {
		i := slices.IndexFunc(topic.Partitions, func(p metadata.Partition) bool { return int64(p.ID) == partition })
		if i < 0 {
			return query, console.Refuse(http.StatusNotFound, "topic %q has no partition %d", topic.Name, partition)
		}
		query.Partitions = topic.Partitions[i : i+1]
	}
	needsAt := query.Origin == survey.FromOffset || query.Origin == survey.FromTime
	switch {
	case len(query.Contains) > maxSearchBytes:
		return query, console.Refuse(http.StatusBadRequest, "the text to search for is longer than %d bytes", maxSearchBytes)
	case needsAt && at < 0:
		return query, console.Refuse(http.StatusBadRequest, "give the %s to read from", query.Origin)
	case !needsAt && query.Origin != survey.Newest && query.Origin != survey.Oldest:
		return query, console.Refuse(http.StatusBadRequest, "from must be newest, oldest, offset or time, not %q", query.Origin)
	}
	return query, nil
}

package page

import (
	"maps"
	"net/http"
	"slices"

	"klamm/broker/internal/console"
	"klamm/broker/internal/console/survey"
	"klamm/kafka"
)

type groupRow struct {
	Name        string         `json:"name"`
	State       string         `json:"state"`
	Kind        string         `json:"kind"`
	Coordinator kafka.BrokerID `json:"coordinator"`
	Members     int            `json:"members"`
	Topics      int            `json:"topics"`
	Lag         int64          `json:"lag"`
	// Unmeasured counts partitions whose lag is not in Lag, for want of a leader's answer.
	Unmeasured int `json:"unmeasured"`
}

var groupRanking = ranking[groupRow]{
	"members": func(g groupRow) float64 { return float64(g.Members) },
	"lag":     func(g groupRow) float64 { return float64(g.Lag) },
}

// claims gives the partitions that a group has committed in or is assigned, of
// topics that the viewer may see, each with the member that has it, if any.
func (v *visit) claims(group *survey.Group, topics func(string) bool) map[kafka.TopicPartition]*survey.Member {
	claims := map[kafka.TopicPartition]*survey.Member{}
	claim := func(tp kafka.TopicPartition, member *survey.Member) {
		if topics(tp.Topic) && v.may(seeTopic, tp.Topic) {
			claims[tp] = member
		}
	}
	for tp := range group.Committed {
		claim(tp, nil)
	}
	for i, member := range group.Members {
		for _, tp := range member.Assigned {
			claim(tp, &group.Members[i])
		}
	}
	return claims
}

func (v *visit) summarizeGroup(group *survey.Group, sample *survey.Sample, topics func(string) bool) groupRow {
	row := groupRow{Name: group.Name, State: group.State, Kind: group.Kind, Coordinator: group.Coordinator, Members: len(group.Members)}
	read := map[string]bool{}
	for tp := range v.claims(group, topics) {
		read[tp.Topic] = true
		if lag, known := sample.Lag(group, tp); known {
			row.Lag += lag
		} else if _, commits := group.Committed[tp]; commits {
			row.Unmeasured++
		}
	}
	row.Topics = len(read)
	return row
}

func (v *visit) listGroups() (any, error) {
	sample := v.sample()
	var rows []groupRow
	for _, group := range matching(v, v.groups(sample), func(g *survey.Group) string { return g.Name }) {
		rows = append(rows, v.summarizeGroup(group, sample, everything))
	}
	if err := groupRanking.sort(rows, v.query.Get("sort")); err != nil {
		return nil, err
	}
	return pageOf(v, rows)
}

type groupDetail struct {
	groupRow
	Assignor string           `json:"assignor"`
	Clients  []memberRow      `json:"clients"` // The first page of its members.
	Rows     paged[offsetRow] `json:"page"`
	History  []point          `json:"history"`
}

type memberRow struct {
	ID         string `json:"id"`
	ClientID   string `json:"clientId"`
	Host       string `json:"host"`
	Partitions int    `json:"partitions"`
}

type offsetRow struct {
	Topic     string            `json:"topic"`
	Partition kafka.PartitionID `json:"partition"`
	Committed *kafka.Offset     `json:"committed"`
	End       *kafka.Offset     `json:"end"`
	Lag       *int64            `json:"lag"`
	ClientID  *string           `json:"clientId"`
}

var offsetRanking = ranking[offsetRow]{"lag": func(o offsetRow) float64 {
	if o.Lag == nil {
		return -1
	}
	return float64(*o.Lag)
}}

func (v *visit) describeGroup() (any, error) {
	sample, name := v.sample(), v.query.Get("name")
	groups := v.groups(sample)
	i := slices.IndexFunc(groups, func(g *survey.Group) bool { return g.Name == name })
	if i < 0 {
		return nil, console.Refuse(http.StatusNotFound, "there is no group %q that you may see", name)
	}
	group := groups[i]
	claims, held := v.claims(group, everything), map[string]int{}
	var rows []offsetRow
	for _, tp := range slices.SortedFunc(maps.Keys(claims), kafka.TopicPartition.Compare) {
		committed, commits := group.Committed[tp]
		log, sampled := sample.Logs[tp]
		row := offsetRow{
			Topic: tp.Topic, Partition: tp.Partition,
			Committed: ifKnown(committed, commits), End: ifKnown(log.End, sampled), Lag: ifKnown(sample.Lag(group, tp)),
		}
		if member := claims[tp]; member != nil {
			row.ClientID = &member.ClientID
			held[member.ID]++
		}
		rows = append(rows, row)
	}
	if err := offsetRanking.sort(rows, v.query.Get("sort")); err != nil {
		return nil, err
	}
	page, err := pageOf(v, rows)
	detail := groupDetail{
		groupRow: v.summarizeGroup(group, sample, everything), Assignor: group.Assignor,
		Clients: []memberRow{}, Rows: page, History: v.history(sample, everything, only(name)),
	}
	for _, member := range group.Members[:min(pageSize, len(group.Members))] {
		detail.Clients = append(detail.Clients, memberRow{member.ID, member.ClientID, member.Host, held[member.ID]})
	}
	return detail, err
}

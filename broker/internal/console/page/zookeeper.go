package page

import (
	"errors"
	"maps"
	"time"

	"klamm/zkstore"
)

const (
	zooKeeperPatience = 3 * time.Second
	maxZooKeeperReads = 8
)

var errZooKeeperSilent = errors.New("ZooKeeper is not answering")

// fromZooKeeper gives up on a slow read. A Store's calls wait through an outage,
// which is when the console is needed most. A read that is left behind ends with
// the outage or with the session.
func fromZooKeeper[Result any](v *visit, read func(*zkstore.Store) (Result, error)) (Result, error) {
	var result, none Result
	giveUp, done := time.After(zooKeeperPatience), make(chan error, 1)
	select {
	case v.zooKeeperReads <- struct{}{}:
	case <-giveUp:
		return none, errZooKeeperSilent
	}
	go func() {
		var err error
		result, err = read(v.Store())
		<-v.zooKeeperReads
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-giveUp:
		return none, errZooKeeperSilent
	}
}

// overrides returns the settings that topics have of their own. This broker
// knows those of the topics that it holds, and reads the rest. A topic whose
// settings cannot be read is left out.
func (v *visit) overrides(topics []string) map[string]map[string]string {
	all := map[string]map[string]string{}
	var foreign []string
	for _, topic := range topics {
		if v.Settings.Knows(topic) {
			all[topic] = v.Settings.Overrides(topic)
		} else {
			foreign = append(foreign, topic)
		}
	}
	if len(foreign) > 0 {
		stored, _ := fromZooKeeper(v, func(store *zkstore.Store) (map[string]map[string]string, error) {
			found, _, err := store.ConfigsOf(zkstore.EntityTopics, foreign)
			return found, err
		})
		maps.Copy(all, stored)
	}
	return all
}

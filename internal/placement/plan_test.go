package placement

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"klamm/kafka"
)

// seeds is how many random clusters each property is checked on.
const seeds = 200

func eachSeed(t *testing.T, check func(t *testing.T, random *rand.Rand)) {
	for seed := range uint64(seeds) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { check(t, rand.New(rand.NewPCG(seed, 0))) })
	}
}

// scatter places partitions at random, favouring the first brokers and heeding no rack.
func scatter(random *rand.Rand, brokers []kafka.Broker, count int, factor func() int) []Partition {
	partitions := make([]Partition, count)
	for i := range partitions {
		p := Partition{TopicPartition: kafka.TopicPartition{Topic: "t", Partition: kafka.PartitionID(i)}, Bytes: random.Int64N(1000)}
		for want := factor(); len(p.Replicas) < want; {
			if id := brokers[random.IntN(1+random.IntN(len(brokers)))].ID; !slices.Contains(p.Replicas, id) {
				p.Replicas = append(p.Replicas, id)
			}
		}
		partitions[i] = p
	}
	return partitions
}

func applied(partitions []Partition, plan [][]kafka.BrokerID) []Partition {
	after := slices.Clone(partitions)
	for i := range after {
		after[i].Replicas = plan[i]
	}
	return after
}

type counts = map[kafka.BrokerID]int64

func tally(brokers []kafka.Broker, partitions []Partition) (replicas, leaders, bytes counts) {
	replicas, leaders, bytes = counts{}, counts{}, counts{}
	for _, b := range brokers {
		replicas[b.ID], leaders[b.ID], bytes[b.ID] = 0, 0, 0
	}
	for _, p := range partitions {
		leaders[p.Replicas[0]]++
		for _, id := range p.Replicas {
			replicas[id]++
			bytes[id] += p.Bytes
		}
	}
	return replicas, leaders, bytes
}

func gap(of counts) int64 {
	values := slices.Collect(maps.Values(of))
	return slices.Max(values) - slices.Min(values)
}

func copies(before, after []Partition) (count, bytes int64) {
	for i, p := range after {
		for _, id := range p.Replicas {
			if !slices.Contains(before[i].Replicas, id) {
				count, bytes = count+1, bytes+p.Bytes
			}
		}
	}
	return count, bytes
}

// rebalanced also checks what holds for every plan.
func rebalanced(t *testing.T, brokers []kafka.Broker, before []Partition, by Measure) []Partition {
	plan, err := Rebalance(brokers, before, by)
	require.NoError(t, err)
	after := applied(before, plan)
	all := make([]kafka.BrokerID, len(brokers))
	for i, b := range brokers {
		all[i] = b.ID
	}
	racks := racksUsed(brokers, all)
	for i, replicas := range plan {
		distinct := slices.Compact(slices.Sorted(slices.Values(replicas)))
		if len(distinct) != len(before[i].Replicas) || racksUsed(brokers, replicas) != min(racks, len(replicas)) ||
			slices.ContainsFunc(replicas, func(id kafka.BrokerID) bool { return !slices.Contains(all, id) }) {
			t.Fatalf("%v became %v on %v", before[i].Replicas, replicas, brokers)
		}
	}
	again, err := Rebalance(brokers, after, by)
	require.NoError(t, err)
	require.True(t, slices.EqualFunc(plan, again, slices.Equal), "a second plan has nothing to do")
	return after
}

func TestRebalanceIsEvenOnEqualRacks(t *testing.T) {
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		racks := 1 + random.IntN(4)
		brokers := evenRacks(racks*(1+random.IntN(4)), racks)
		leaving := evenRacks(len(brokers)+random.IntN(3), racks)
		most := 1 + random.IntN(min(4, len(brokers)))
		least := 1 + random.IntN(most)
		before := scatter(random, leaving, 1+random.IntN(150), func() int { return least + random.IntN(most-least+1) })

		replicas, leaders, _ := tally(brokers, rebalanced(t, brokers, before, ByCount))
		require.LessOrEqual(t, gap(replicas), int64(1))
		require.LessOrEqual(t, gap(leaders), int64(1))
	})
}

// With racks of different sizes, the test is that no single move would help.
func TestRebalanceIsAsEvenAsRacksAllow(t *testing.T) {
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		brokers := evenRacks(3+random.IntN(8), 1)
		for i := range brokers {
			brokers[i].Rack = fmt.Sprint(random.IntN(4))
		}
		factor := 1 + random.IntN(3)
		after := rebalanced(t, brokers, scatter(random, brokers, 1+random.IntN(100), func() int { return factor }), ByCount)
		replicas, _, _ := tally(brokers, after)
		for _, p := range after {
			for slot, from := range p.Replicas {
				for _, to := range brokers {
					if replicas[from]-replicas[to.ID] > 1 && !slices.Contains(p.Replicas, to.ID) {
						moved := slices.Clone(p.Replicas)
						moved[slot] = to.ID
						require.Less(t, racksUsed(brokers, moved), racksUsed(brokers, p.Replicas))
					}
				}
			}
		}
	})
}

func TestJoiningBrokerCausesTheFewestMoves(t *testing.T) {
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		racks := 1 + random.IntN(4)
		grown := evenRacks(racks*(3+random.IntN(3))+1, racks)
		old := grown[:len(grown)-1]
		factor := 1 + random.IntN(3)
		before := rebalanced(t, old, scatter(random, old, 20+random.IntN(200), func() int { return factor }), ByCount)
		after := rebalanced(t, grown, before, ByCount)

		// No plan gets to an even share with fewer copies than the new broker receives.
		replicas, _, _ := tally(grown, after)
		moved, _ := copies(before, after)
		fewest := replicas[grown[len(old)].ID]
		if moved*100 > fewest*105 {
			fewest = fewestCopies(grown, before) // Racks can force more.
		}
		require.LessOrEqual(t, moved*100, fewest*105)
	})
}

func TestRebalanceByBytes(t *testing.T) {
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		brokers := evenRacks(3+random.IntN(5), 1)
		before := scatter(random, brokers, 200, func() int { return 2 })
		after := rebalanced(t, brokers, before, ByBytes)

		_, _, was := tally(brokers, before)
		_, _, now := tally(brokers, after)
		var total, excess int64
		for _, bytes := range was {
			total += bytes
		}
		mean := total / int64(len(brokers))
		for id := range was {
			require.InEpsilon(t, mean, now[id], 0.03)
			excess += max(0, was[id]-mean)
		}
		_, moved := copies(before, after)
		require.LessOrEqual(t, moved*100, excess*105)
	})
}

func TestDrainMovesNothingElse(t *testing.T) {
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		racks := 1 + random.IntN(3)
		all := evenRacks(racks*(4+random.IntN(2)), racks)
		staying, leaving := all[1:], all[0].ID
		factor := 1 + random.IntN(3)
		before := rebalanced(t, all, scatter(random, all, 200, func() int { return factor }), ByCount)

		plan, err := Drain(staying, before, []kafka.BrokerID{leaving}, Measure(random.IntN(2)))
		require.NoError(t, err)
		for i, replicas := range plan {
			if !slices.Contains(before[i].Replicas, leaving) {
				require.Equal(t, before[i].Replicas, replicas)
			}
			require.NotContains(t, replicas, leaving)
			require.Equal(t, racksUsed(all, before[i].Replicas), racksUsed(all, replicas))
		}
		held, _, _ := tally(all, before)
		moved, _ := copies(before, applied(before, plan))
		require.Equal(t, held[leaving], moved)
	})
}

func TestTooFewBrokers(t *testing.T) {
	partitions := []Partition{{TopicPartition: kafka.TopicPartition{Topic: "t"}, Replicas: []kafka.BrokerID{1, 2, 3}}}
	_, err := Drain(evenRacks(2, 1), partitions, []kafka.BrokerID{3}, ByCount)
	require.EqualError(t, err, "partition t-0 has 3 replicas, and only 2 brokers are there to hold them")
}

// BenchmarkRebalance plans 200,000 partitions of three replicas on 200 brokers.
func BenchmarkRebalance(b *testing.B) {
	const count = 200_000
	brokers := evenRacks(200, 3)
	scattered := scatter(rand.New(rand.NewPCG(0, 0)), brokers, count, func() int { return 3 })
	spreadOn := func(brokers []kafka.Broker) []Partition {
		assignment, err := Spread(brokers, 0, count, 3, 0)
		require.NoError(b, err)
		return applied(scattered, assignment)
	}
	for _, start := range []struct {
		name       string
		partitions []Partition
	}{{"one broker joins", spreadOn(brokers[:199])}, {"cluster doubles", spreadOn(brokers[:100])}, {"skewed and blind to racks", scattered}} {
		for by, measure := range []string{"count", "bytes"} {
			b.Run(start.name+"/by "+measure, func(b *testing.B) {
				for b.Loop() {
					_, err := Rebalance(brokers, start.partitions, Measure(by))
					require.NoError(b, err)
				}
			})
		}
	}
}

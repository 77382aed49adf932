package placement

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"klamm/kafka"
)

// evenRacks makes brokers 1 to count, dealt out over the racks.
func evenRacks(count, racks int) []kafka.Broker {
	brokers := make([]kafka.Broker, count)
	for i := range brokers {
		brokers[i] = kafka.Broker{ID: kafka.BrokerID(i + 1), Rack: fmt.Sprint("rack", i%racks)}
	}
	return brokers
}

func racksUsed(brokers []kafka.Broker, replicas []kafka.BrokerID) int {
	racks := map[string]bool{}
	for _, b := range brokers {
		if slices.Contains(replicas, b.ID) {
			racks[b.Rack] = true
		}
	}
	return len(racks)
}

func TestSpread(t *testing.T) {
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		count := 1 + random.IntN(12)
		racks := 1 + random.IntN(count)
		factor := 1 + random.IntN(count)
		laps := 1 + random.IntN(4)
		brokers := evenRacks(count, racks)

		assignment, err := Spread(brokers, 0, laps*count, factor, random.Uint32())
		require.NoError(t, err)
		leaders, held := map[kafka.BrokerID]int{}, map[kafka.BrokerID]int{}
		for _, replicas := range assignment {
			require.Len(t, slices.Compact(slices.Sorted(slices.Values(replicas))), factor)
			require.Equal(t, min(factor, racks), racksUsed(brokers, replicas))
			leaders[replicas[0]]++
			for _, id := range replicas {
				held[id]++
			}
		}
		for _, b := range brokers {
			require.Equal(t, laps, leaders[b.ID])
			if count%racks == 0 {
				require.Equal(t, laps*factor, held[b.ID])
			}
		}
	})
}

func TestSpreadRefusesHalfRackedClusters(t *testing.T) {
	_, err := Spread([]kafka.Broker{{ID: 1, Rack: "a"}, {ID: 2}}, 0, 1, 1, 0)
	require.ErrorContains(t, err, "brokers [2] have no broker.rack")
}

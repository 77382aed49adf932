package main

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestCompactedReplicasDifferOnlyInWhatIsSuperseded(t *testing.T) {
	compare := func(these, those string) error {
		replicas := map[int32][]*kgo.Record{}
		for id, keys := range []string{these, those} {
			for _, r := range in(plain0, keys) {
				replicas[int32(id)] = append(replicas[int32(id)], &kgo.Record{Offset: int64(r.Offset), Key: []byte(r.Value)})
			}
		}
		return agreeOnceCompacted(replicas)
	}
	require.NoError(t, compare("abab", "..ab"))
	require.EqualError(t, compare("abab", ".b.b"), "broker 1 lacks offset 0, which broker 0 has")
	require.EqualError(t, compare("abab", "aba"), "broker 1 lacks offset 3, which broker 0 has")
	require.ErrorContains(t, compare("abab", "baab"), "differ at offset 0")
}

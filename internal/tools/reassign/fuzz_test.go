package reassign

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"klamm/internal/fuzztest"
	"klamm/kafka"
)

// FuzzPlans covers package jsonfile too, through which every tool reads its JSON.
// A refusal must name the file, and a plan must read back as it is printed.
func FuzzPlans(f *testing.F) {
	printed := plan{kafka.TopicPartition{Topic: "a"}: {replicas: []int32{2, 1}, dirs: []string{"/disk", anyDir}}}.String()
	f.Add([]byte(printed))
	f.Add([]byte(currentHeading + "\r\n{}\r\n\r\n" + proposedHeading + "\r\n" + printed))
	f.Add([]byte("\xef\xbb\xbf" + `/* a */ {"partitions":[{"topic":"\u0061","partition":"0","replicas":[2.0,1e0,]},]} // b`))
	f.Add([]byte("\xff\xfe{\x00}\x00"))

	path := filepath.Join(f.TempDir(), "plan.json")
	read := func(t *testing.T, content []byte) (plan, error) {
		require.NoError(t, os.WriteFile(path, content, 0o600))
		return readPlan(quiet(), path)
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		fuzztest.LimitAllocation(t, 4<<20+2000*uint64(len(content)))
		p, err := read(t, content)
		if err != nil {
			require.ErrorContains(t, err, path)
			return
		}
		again, err := read(t, []byte(p.String()))
		require.NoError(t, err)
		require.Equal(t, p.String(), again.String())
	})
}

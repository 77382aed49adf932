package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"golang.org/x/sys/unix"

	"klamm/test/harness"
)

const megabyte = 1e6

// side is one of the two clusters that are compared.
type side struct {
	*harness.Cluster
	kind harness.Kind
}

// cpuSeconds is the user and system time of all the side's brokers so far.
func (s side) cpuSeconds(t *scope) (seconds float64) {
	for _, b := range s.Brokers {
		// This is how Linux numbers a process's CPU clock; see clock_getcpuclockid(3).
		var used unix.Timespec
		require.NoError(t, unix.ClockGettime(int32(^b.PID()<<3|2), &used))
		seconds += time.Duration(used.Nano()).Seconds()
	}
	return seconds
}

// residentMB is the mean resident memory of the side's brokers.
func (s side) residentMB(t *scope) (mean float64) {
	for _, b := range s.Brokers {
		kibibytes, err := strconv.ParseFloat(findInFile(t, fmt.Sprintf("/proc/%d/status", b.PID()), `VmRSS:\s*(\d+)`), 64)
		require.NoError(t, err)
		mean += kibibytes * 1024 / megabyte / float64(len(s.Brokers))
	}
	return mean
}

func processorName(t *scope) string {
	return findInFile(t, "/proc/cpuinfo", `(?:model name|CPU part)\s*: (.*)`)
}

func findInFile(t *scope, path, pattern string) string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	match := regexp.MustCompile(pattern).FindSubmatch(text)
	require.NotNil(t, match, "%s has no %s", path, pattern)
	return string(match[1])
}

var topicsMade int

// createTopic makes a topic whose leaders take turns over the brokers, and
// returns a connection to each partition's leader.
func (s side) createTopic(t *scope, partitions, replicas int, settings map[string]string) []*partition {
	topicsMade++
	topic := fmt.Sprint("bench", topicsMade)
	assignment := make([][]int32, partitions)
	for id := range assignment {
		for replica := range replicas {
			assignment[id] = append(assignment[id], int32((id+replica)%len(s.Brokers)))
		}
	}
	s.CreateTopic(t, topic, settings, assignment...)
	var all []*partition
	for id, brokers := range assignment {
		p := &partition{topic: topic, id: int32(id), leader: s.Brokers[brokers[0]].Addr}
		t.Cleanup(p.close)
		harness.Eventually(t, "a leader that answers", p.checkEnd)
		all = append(all, p)
	}
	return all
}

// deleteTopic waits for the files to go too, so that the next round does not pay for that.
func (s side) deleteTopic(t *scope, topic string) {
	_, err := s.Admin(t).DeleteTopic(harness.Context(t), topic)
	require.NoError(t, err)
	harness.Eventually(t, "the files of "+topic+" to go", func() error {
		for _, b := range s.Brokers {
			if left, _ := filepath.Glob(filepath.Join(b.Dir, topic+"-*")); left != nil {
				return fmt.Errorf("%s is left", left)
			}
		}
		return nil
	})
}

func set(name, value string) kadm.AlterConfig { return kadm.AlterConfig{Name: name, Value: &value} }

func (t *scope) altered(responses kadm.AlterConfigsResponses, err error) {
	require.NoError(t, err)
	for _, response := range responses {
		require.NoError(t, response.Err, response.ErrMessage)
	}
}

// primePageCache writes a file and deletes it. On a virtual machine a page's first
// use costs several times its later ones, which would hide the brokers' own cost.
func primePageCache(t *scope, size int64) {
	t.within(func(t *scope) {
		file, err := os.Create(filepath.Join(t.TempDir(), "primer"))
		require.NoError(t, err)
		block := make([]byte, 1<<20)
		for ; size > 0 && err == nil; size -= int64(len(block)) {
			_, err = file.Write(block)
		}
		require.NoError(t, errors.Join(err, file.Close()))
	})
}

// await is harness.Eventually for a wait that is being timed.
func await(t *scope, what string, check func() error) {
	deadline := time.Now().Add(5 * time.Minute)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) || t.interrupted.Err() != nil {
			require.NoError(t, err, "gave up waiting for %s", what)
		}
		time.Sleep(5 * time.Millisecond)
	}
}

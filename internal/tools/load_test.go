package tools

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestLoadAndMirrorToolsRefuseMistakes(t *testing.T) {
	server := silentServer(t)
	expand := strings.NewReplacer(
		"-B", "--bootstrap-server "+server+" --topic a",
		"WRITE", "producer-perf-test --topic a --num-records 1 --throughput -1",
		"PROPS", "--producer-props linger.ms=1 bootstrap.servers="+server,
		"EMPTY_FILE", writeFile(t, "\r\n"),
		"MIRROR", "mirror-maker --consumer.config unread --producer.config "+writeFile(t, "acks=0\nbootstrap.servers="+server),
	).Replace
	for line, want := range map[string]string{
		"WRITE --record-size 1":                                         "bootstrap.servers is missing from --producer-props",
		"WRITE PROPS":                                                   "Exactly one of --record-size",
		"WRITE PROPS acks=2 --record-size 1":                            "acks=2: want one of",
		"WRITE PROPS --record-size 2000000":                             "a larger max.request.size",
		"WRITE PROPS --payload-file EMPTY_FILE":                         "holds no payloads",
		"consumer-perf-test -B":                                         `Missing required argument "[messages]"`,
		"consumer-perf-test -B --messages 1 --date-format GG":           `"GG" is not known`,
		"verifiable-producer -B --repeating-keys 0":                     "at least 1",
		"verifiable-consumer -B --group-id g --reset-policy x":          "want one of earliest, latest, none",
		"verifiable-consumer -B --group-id g --group-protocol consumer": "want one of classic",
		"verifiable-consumer -B --group-id g --assignment-strategy a.B": "cannot load Java classes",
		"MIRROR":             "give --include",
		"MIRROR --include *": "invalid regex",
		"MIRROR --include a": "acks=0: the mirror commits only",
		"MIRROR --include a --abort.on.send.failure false": "never skips a record",
		"MIRROR --include a --message.handler a.B":         "cannot load Java classes",
	} {
		output, err := run(expand(line))
		assert.ErrorIs(t, err, ErrReported, line)
		assert.Contains(t, output, want, line)
	}
}

package tools_test

import (
	"bufio"
	"fmt"
	"os"
	"strings"

	"github.com/stretchr/testify/require"
)

const (
	producer = "kafka-console-producer.sh "
	consumer = "kafka-console-consumer.sh "
)

func testConsoleFormats(r rig) {
	const parseAll = " --property parse.key=true --property parse.headers=true"
	inputs := []struct {
		flags, lines string
		status       int
	}{
		{"", "one\ntwo\r\n\nsüß\tthree", 0},
		{parseAll + " --property null.marker=NUL", "h1:v1,h2:NUL\tk\tv\nNUL\tNUL\tNUL\nh:\t\t\nh:a:b\tk\tv\tw\n", 0},
		{parseAll + " --property ignore.error=true --compression-codec snappy", "plain\nh\tv\n", 0},
		{" --property parse.key=true --property key.separator=: --sync", "k:v\nnokey\nk:unread\n", 1},
	}
	for who, tool := range map[string]func(line, stdin string) result{"kafka": r.kafka, "klamm": r.klamm} {
		r.create("lines-by-"+who, "--replica-assignment 1")
		for _, input := range inputs {
			got := tool(producer+"--timeout 0 --topic lines-by-"+who+input.flags, input.lines)
			require.Equal(r, input.status, got.Code, "%s %s: %+v", who, input.flags, got)
		}
	}
	require.Equal(r, "lines-by-WHO:0:11\n", r.same(0, "kafka-get-offsets.sh --topic lines-by-WHO"))

	const printAll = " --property print.key=true --property print.headers=true --property print.offset=true --property print.partition=true"
	const read = consumer + "--partition 0 --from-beginning --max-messages 11 --topic "
	r.same(0, read+"lines-by-WHO"+printAll)
	r.same(0, read+"lines-by-kafka --property print.timestamp=true --property null.literal=- --property key.separator=|")
	require.Equal(r, "k;null;", r.same(0, consumer+"--topic lines-by-klamm --partition 0 --offset 4 --max-messages 2 "+
		"--property print.key=true --property print.value=false --property line.separator=;"))

	r.create("numbers", "--replica-assignment 1")
	r.must(producer+"--topic numbers", "\x00\x00\x01\x00\nshort\n\xff\xff\xff\xfe\n")
	const numbers = consumer + "--topic numbers --partition 0 --offset earliest --max-messages 3 " +
		"--value-deserializer org.apache.kafka.common.serialization.IntegerDeserializer"
	require.Equal(r, "256\n-2\n", r.same(0, numbers+" --skip-message-on-error"))
	require.Equal(r, "256\n", r.same(1, numbers))
}

func testConsoleDelivery(r rig) {
	var keyed strings.Builder
	for i := range 20 {
		fmt.Fprintf(&keyed, "key%d\tv\n", i)
	}
	placed := map[string]string{}
	for who, tool := range map[string]func(line, stdin string) result{"kafka": r.kafka, "klamm": r.klamm} {
		r.create("keys-by-"+who, "--partitions 5 --replication-factor 2")
		require.Zero(r, tool(producer+"--property parse.key=true --topic keys-by-"+who, keyed.String()).Code)
		placed[who] = inAnyOrder(r.must(consumer+"--from-beginning --max-messages 20 --include keys.by."+who+
			" --property print.key=true --property print.partition=true", ""))
	}
	require.Equal(r, placed["kafka"], placed["klamm"])

	// Far more than one message's limit in all, with records on both sides of the batch size.
	r.create("sizes", "--replica-assignment 1:2 --config max.message.bytes=50000")
	var mixed strings.Builder
	for i := range 600 {
		fmt.Fprintf(&mixed, "%0*d\n", max(500, 16000+i*10-i%20*16000), i)
	}
	r.must(producer+"--topic sizes", mixed.String())
	all := r.klamm(consumer+"--topic sizes --from-beginning --max-messages 600", "")
	require.Equal(r, result{Stdout: mixed.String(), Stderr: "Processed a total of 600 messages\n"}, all)

	tooLarge := r.klamm(producer+"--topic sizes", "fits\n"+strings.Repeat("x", 60000)+"\nunsent\n")
	require.Equal(r, 1, tooLarge.Code)
	require.Contains(r, tooLarge.Stderr, "Line 2 was not written to sizes: MESSAGE_TOO_LARGE")
	require.Equal(r, "sizes:0:601\n", r.must("kafka-get-offsets.sh --topic sizes", ""))
	require.Empty(r, r.must(consumer+"--topic sizes --timeout-ms 200", ""))

	r.must(producer+"--topic made-on-demand", "hello\n")
	require.Equal(r, "hello\n", r.must(consumer+"--topic made-on-demand --from-beginning --max-messages 1", ""))
}

func testConsoleSignals(r rig) {
	r.create("live", "--replica-assignment 1")
	writer := r.process(r.script(producer + "--topic live"))
	typed, err := writer.StdinPipe()
	require.NoError(r, err)
	reader := r.process(r.script(consumer + "--topic live --from-beginning --timeout-ms 90000"))
	shown, err := reader.StdoutPipe()
	require.NoError(r, err)
	var summary strings.Builder
	reader.Stderr = &summary
	require.NoError(r, writer.Start())
	require.NoError(r, reader.Start())

	fmt.Fprintln(typed, "hello")
	line, err := bufio.NewReader(shown).ReadString('\n')
	require.NoError(r, err)
	require.Equal(r, "hello\n", line)

	require.NoError(r, writer.Process.Signal(os.Interrupt))
	require.NoError(r, reader.Process.Signal(os.Interrupt))
	require.NoError(r, writer.Wait())
	require.NoError(r, reader.Wait())
	require.Equal(r, "Processed a total of 1 messages\n", summary.String())
}

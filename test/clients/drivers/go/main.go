// This program is the driver for franz-go, sarama and kafka-go. Its first argument
// names the client, and the rest are those of every driver: see the tests above.
package main

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"
)

const sessionTimeout = 2 * time.Minute

type target struct {
	brokers []string
	topic   string
}

type message struct {
	partition int32
	value     string
}

type client interface {
	produce(ctx context.Context, messages []message) error
	// consume prints and commits records until ctx ends, and then leaves the group.
	consume(ctx context.Context, group, name string) error
}

func main() {
	if err := run(os.Args[1], os.Args[2], target{strings.Split(os.Args[3], ","), os.Args[4]}, os.Args[5:]); err != nil {
		log.Fatal(err)
	}
}

func run(library, action string, to target, args []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	c := map[string]client{"franz-go": franzClient(to), "sarama": saramaClient(to), "kafka-go": kafkaGoClient(to)}[library]
	if action == "consume" {
		return c.consume(ctx, args[0], args[1])
	}
	var messages []message
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		var m message
		if _, err := fmt.Sscan(lines.Text(), &m.partition, &m.value); err != nil {
			return err
		}
		messages = append(messages, m)
	}
	return c.produce(ctx, messages)
}

func printRecord(partition int32, offset int64, value []byte) {
	fmt.Printf("record %d %d %s\n", partition, offset, value)
}

// unlessStopped drops the error with which a client reports the end of ctx.
func unlessStopped(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil
	}
	return err
}

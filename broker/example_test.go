package broker_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"time"

	"klamm/broker"
	"klamm/config"
	"klamm/kafka"
	"klamm/zkstore"
)

// A broker inside another program. With zookeeper.connect among the settings and
// no ZooKeeper in the options, it would join a real cluster.
func ExampleRun() {
	dir, err := os.MkdirTemp("", "klamm")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	settings, warnings, err := config.FromMap(map[string]string{
		"broker.id": "7", "listeners": "PLAINTEXT://127.0.0.1:0", "log.dirs": dir, "klamm.http.listener": "off",
	})
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	err = broker.Run(ctx, broker.Options{
		Config: settings, Warnings: warnings, Log: io.Discard, ZooKeeper: zkstore.NewMemory(time.Now),
		Started: func(self kafka.Broker) {
			fmt.Println("broker", self.ID, "is serving")
			stop()
		},
	})
	fmt.Println("stopped:", err)
	// Output:
	// broker 7 is serving
	// stopped: <nil>
}

// The disks of broker 7, offered to broker 8.
func ExampleCheck() {
	dir, err := os.MkdirTemp("", "klamm")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if err := os.WriteFile(filepath.Join(dir, "meta.properties"), []byte("version=0\nbroker.id=7\n"), 0o600); err != nil {
		log.Fatal(err)
	}
	settings, warnings, err := config.FromMap(map[string]string{"broker.id": "8", "log.dirs": dir})
	if err != nil {
		log.Fatal(err)
	}
	for _, finding := range broker.Check(context.Background(), broker.CheckOptions{Config: settings, Warnings: warnings, Offline: true}) {
		fmt.Println(finding.Severity, finding.Kind)
	}
	// Output:
	// error identity
}

// Package storage tests brokers' disks from outside: against the reference Kafka,
// and when they fill, fail and are moved under load.
package storage

// Package zookeeper holds the tests of brokers and tools on a secured ZooKeeper.
package zookeeper

// Package swap shows Klamm's central promise on real clusters: brokers change
// kind one at a time, in both directions, and nothing that a client was told is
// undone.
package swap

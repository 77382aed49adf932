//go:build !linux

package network

// Only Linux can hold back a packet for one call.
const moreFollows = 0

// Package holes plays each of the ways in which Kafka 3.9 loses or spoils data,
// once on the reference Kafka and once on Klamm, and holds both to the outcome
// that docs/guarantees.md states.
package holes

// Package credential keeps in memory the SCRAM credentials and the delegation
// tokens that brokers share through ZooKeeper, and changes them there. A login
// never waits for ZooKeeper.
//
// A znode that cannot be parsed counts as missing, so it lets nobody in.
package credential

// All implements authn.Credentials.
type All struct {
	*Users
	*Tokens
}

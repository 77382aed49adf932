// Package limits shows that real brokers refuse what docs/limits.md says they
// do, and that they leak nothing. Its suites, limits and churn, need Linux.
package limits

// Package release tests Klamm as people get it: the archive, the .deb, a clone,
// the compose file and the README's commands. Run it with scripts/test-full release.
package release

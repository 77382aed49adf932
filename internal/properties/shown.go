package properties

import (
	"fmt"
	"regexp"
)

var lineOfPEM = regexp.MustCompile(`^[A-Za-z0-9+/]{24,}$`)

// Shown returns an unknown key as a message may show it. When a private key is
// pasted in without a backslash on each line, its lines are read as keys.
func Shown(key string) string {
	if lineOfPEM.MatchString(key) {
		return "(a line of a PEM block; end each line before it with a backslash)"
	}
	return key
}

// Quote keeps users' text on one line and of a size that a reply can carry.
func Quote(text string) string { return fmt.Sprintf("%.200q", text) }

package ensemble

import (
	"crypto/md5"
	"crypto/rand"
	"fmt"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/charmap"
)

// digestHost is the name that every ZooKeeper gives itself in DIGEST-MD5.
const digestHost = "zk-sasl-md5"

var (
	directive = regexp.MustCompile(`(realm|nonce)="([^"\\]*)"`)
	quoting   = strings.NewReplacer(`\`, `\\`, `"`, `\"`)
)

// answerDigest returns the response to a challenge of DIGEST-MD5, and the proof
// that the server must then give.
func (l *login) answerDigest(challenge []byte) (response, proof []byte, err error) {
	offered := map[string]string{}
	for _, match := range directive.FindAllStringSubmatch(string(challenge), -1) {
		offered[match[1]] = match[2]
	}
	if offered["nonce"] == "" {
		return nil, nil, fmt.Errorf("%w: its challenge is not one of DIGEST-MD5", ErrLoginRefused)
	}
	d := digest{
		user: l.user, password: l.password, realm: offered["realm"],
		nonce: offered["nonce"], clientNonce: rand.Text(), uri: l.service + "/" + digestHost,
	}
	response = fmt.Appendf(nil, `charset=utf-8,username="%s",realm="%s",nonce="%s",nc=00000001,cnonce="%s",digest-uri="%s",qop=auth,response=%s`,
		quoting.Replace(d.user), d.realm, d.nonce, d.clientNonce, d.uri, d.value("AUTHENTICATE"))
	return response, []byte("rspauth=" + d.value("")), nil
}

// digest holds what RFC 2831 hashes. It is ZooKeeper's one mechanism for passwords.
type digest struct{ user, password, realm, nonce, clientNonce, uri string }

// value is the client's response for the method AUTHENTICATE, and the server's for none.
func (d digest) value(method string) string {
	hash := func(format string, args ...any) [md5.Size]byte { return md5.Sum(fmt.Appendf(nil, format, args...)) }
	secret := hash("%s:%s:%s", latin1(d.user), latin1(d.realm), latin1(d.password))
	key := hash("%s:%s:%s", secret[:], d.nonce, d.clientNonce)
	return fmt.Sprintf("%x", hash("%x:%s:00000001:%s:auth:%x", key, d.nonce, d.clientNonce, hash("%s:%s", method, d.uri)))
}

// latin1 follows the RFC: text is hashed in ISO 8859-1 if it fits, and else in UTF-8.
func latin1(text string) string {
	if narrow, err := charmap.ISO8859_1.NewEncoder().String(text); err == nil {
		return narrow
	}
	return text
}

package security

import (
	"bytes"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// pemBlock is looser than encoding/pem, because a properties file joins the
// lines of a value with blanks or with nothing.
var pemBlock = regexp.MustCompile(`-----BEGIN ([A-Z0-9 ]+)-----([^-]*)-----END`)

// pemBlocks decodes the blocks whose label ends in suffix.
func pemBlocks(text []byte, suffix string) (labels []string, blocks [][]byte, err error) {
	for _, match := range pemBlock.FindAllSubmatch(text, -1) {
		if label := string(match[1]); strings.HasSuffix(label, suffix) {
			der, err := base64.StdEncoding.AppendDecode(nil, bytes.Join(bytes.Fields(match[2]), nil))
			if err != nil {
				return nil, nil, fmt.Errorf("a %s is damaged: %w", label, err)
			}
			labels, blocks = append(labels, label), append(blocks, der)
		}
	}
	return labels, blocks, nil
}

func pemCertificates(text []byte) ([]*x509.Certificate, error) {
	_, blocks, err := pemBlocks(text, "CERTIFICATE")
	if err != nil {
		return nil, err
	}
	return x509.ParseCertificates(slices.Concat(blocks...))
}

func pemKeys(text []byte, password string) ([]tls.Certificate, error) {
	chain, err := pemCertificates(text)
	labels, keys, keyErr := pemBlocks(text, "PRIVATE KEY")
	switch {
	case err != nil || keyErr != nil:
		return nil, errors.Join(err, keyErr)
	case bytes.Contains(text, []byte("DEK-Info:")):
		return nil, errors.New("the key is encrypted in OpenSSL's old form; convert it with: openssl pkcs8 -topk8")
	case len(keys) != 1 || len(chain) == 0:
		return nil, fmt.Errorf("it must have one private key and its certificate; it has %d and %d", len(keys), len(chain))
	}
	var key crypto.PrivateKey
	switch labels[0] {
	case "RSA PRIVATE KEY":
		key, err = x509.ParsePKCS1PrivateKey(keys[0])
	case "EC PRIVATE KEY":
		key, err = x509.ParseECPrivateKey(keys[0])
	case "ENCRYPTED PRIVATE KEY":
		key, err = decryptKey(keys[0], chain[0], password)
	default:
		key, err = x509.ParsePKCS8PrivateKey(keys[0])
	}
	if err != nil {
		return nil, err
	}
	pair, _, err := pairUp(key, chain)
	return []tls.Certificate{pair}, err
}

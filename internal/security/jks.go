package security

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
)

var errJKSPassword = errors.New("the password is wrong, or the file is damaged")

func (st *store) loadJKS() (keystore.KeyStore, error) {
	entries := keystore.New(keystore.WithOrderedAliases())
	err := entries.Load(bytes.NewReader(st.data), []byte(st.password))
	// The digest comes last. Java skips it if it has no password.
	if err != nil && strings.Contains(err.Error(), "invalid digest") {
		if err = nil; st.password != "" {
			err = errJKSPassword
		}
	}
	return entries, err
}

func (st *store) jksKeys(password string) (pairs []tls.Certificate, err error) {
	entries, err := st.loadJKS()
	if err != nil {
		return nil, err
	}
	for _, alias := range entries.Aliases() {
		if !entries.IsPrivateKeyEntry(alias) {
			continue
		}
		entry, err := entries.GetPrivateKeyEntry(alias, []byte(password))
		if err != nil {
			return nil, fmt.Errorf("the key %q cannot be decrypted; check ssl.key.password", alias)
		}
		key, keyErr := x509.ParsePKCS8PrivateKey(entry.PrivateKey)
		chain, err := parseJKSCertificates(entry.CertificateChain)
		if err := cmp.Or(keyErr, err); err != nil {
			return nil, fmt.Errorf("the key %q: %w", alias, err)
		}
		pair, _, err := pairUp(key, chain)
		if err != nil {
			return nil, err
		}
		pairs = append(pairs, pair)
	}
	return pairs, nil
}

func (st *store) jksTrusted() ([]*x509.Certificate, error) {
	entries, err := st.loadJKS()
	if err != nil {
		return nil, err
	}
	var trusted []keystore.Certificate
	for _, alias := range entries.Aliases() {
		if entry, err := entries.GetTrustedCertificateEntry(alias); err == nil {
			trusted = append(trusted, entry.Certificate)
		} else if chain, _ := entries.GetPrivateKeyEntryCertificateChain(alias); len(chain) > 0 {
			trusted = append(trusted, chain[0])
		}
	}
	return parseJKSCertificates(trusted)
}

func parseJKSCertificates(stored []keystore.Certificate) ([]*x509.Certificate, error) {
	var der []byte
	for _, certificate := range stored {
		der = append(der, certificate.Content...)
	}
	return x509.ParseCertificates(der)
}

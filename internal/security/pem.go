package security

import (
	"bytes"
	"crypto"
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/asn1"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"software.sslmate.com/src/go-pkcs12"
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

// decryptKey opens an encrypted PKCS #8 key. OpenSSL writes those with PBES2,
// but Kafka on most JDKs reads only PBE-SHA1-3DES, which Go's libraries for
// PKCS #8 lack. The PKCS #12 library has both, so the key is put in such a
// store (RFC 7292), under the MAC that the library insists on (RFC 9579).
func decryptKey(encrypted []byte, certificate *x509.Certificate, password string) (crypto.PrivateKey, error) {
	type oid = asn1.ObjectIdentifier
	var (
		data, keyBag    = oid{1, 2, 840, 113549, 1, 7, 1}, oid{1, 2, 840, 113549, 1, 12, 10, 1, 2}
		certBag, isX509 = oid{1, 2, 840, 113549, 1, 12, 10, 1, 3}, oid{1, 2, 840, 113549, 1, 9, 22, 1}
		pbmac1, kdf     = oid{1, 2, 840, 113549, 1, 5, 14}, oid{1, 2, 840, 113549, 1, 5, 12}
		hmacSHA256      = sequence(der(oid{1, 2, 840, 113549, 2, 9}), asn1.NullBytes)
		salt            = make([]byte, sha256.Size)
	)
	typed := func(kind oid, content []byte) []byte {
		return sequence(der(kind), der(asn1.RawValue{Class: asn1.ClassContextSpecific, IsCompound: true, Bytes: content}))
	}
	bags := sequence(typed(keyBag, encrypted), typed(certBag, typed(isX509, der(certificate.Raw))))
	contents := sequence(typed(data, der(bags)))
	macKey, err := pbkdf2.Key(sha256.New, password, salt, 1, sha256.Size)
	if err != nil {
		return nil, err
	}
	mac := hmac.New(sha256.New, macKey)
	mac.Write(contents)
	derivation := sequence(der(kdf), sequence(der(salt), der(1), der(sha256.Size), hmacSHA256))
	digest := sequence(sequence(der(pbmac1), sequence(derivation, hmacSHA256)), der(mac.Sum(nil)))

	key, _, err := pkcs12.Decode(sequence(der(3), typed(data, der(contents)), sequence(digest, der(salt))), password)
	if _, unknown := errors.AsType[pkcs12.NotImplementedError](err); err != nil && !unknown {
		return nil, errors.New("the key cannot be decrypted; check ssl.key.password")
	}
	return key, err
}

func der[Value asn1.ObjectIdentifier | asn1.RawValue | []byte | int](value Value) []byte {
	encoded, _ := asn1.Marshal(value) // These types always encode.
	return encoded
}

func sequence(items ...[]byte) []byte {
	return der(asn1.RawValue{Tag: asn1.TagSequence, IsCompound: true, Bytes: slices.Concat(items...)})
}

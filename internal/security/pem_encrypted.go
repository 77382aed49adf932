package security

import (
	"crypto"
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/x509"
	"encoding/asn1"
	"errors"
	"slices"

	"software.sslmate.com/src/go-pkcs12"
)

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

package config

import (
	"bytes"
	"cmp"
	"crypto/aes"
	"crypto/cipher"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"errors"
	"fmt"
	"hash"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"klamm/internal/properties"
	"klamm/kafka"
)

const (
	aesCBC            = "AES/CBC/PKCS5Padding"
	aesGCM            = "AES/GCM/NoPadding"
	defaultKeyFactory = "PBKDF2WithHmacSHA512"
)

var keyFactories = map[string]func() hash.Hash{
	defaultKeyFactory: sha512.New, "PBKDF2WithHmacSHA256": sha256.New, "PBKDF2WithHmacSHA1": sha1.New,
}

func isPassword(name string) bool {
	s := brokerTable.find(name)
	return s != nil && s.kind == passwordKind
}

// Seal encrypts the passwords in this broker's proposed live settings, apart
// from those that are as they were stored. Its errors carry kafka.InvalidConfig.
func (b *Broker) Seal(stored, proposed map[string]string) (err error) {
	for name, text := range proposed {
		if old, isStored := stored[name]; isPassword(name) && (!isStored || old != text) {
			if proposed[name], err = b.seal(text); err != nil {
				return kafka.Errorf(kafka.InvalidConfig, "%s: %w", name, err)
			}
		}
	}
	return nil
}

// Reseal encrypts anew the stored passwords that only password.encoder.old.secret
// opens, and reports whether there were any.
func (b *Broker) Reseal(stored map[string]string) (changed bool, err error) {
	for name, text := range stored {
		if !isPassword(name) {
			continue
		}
		if password, isOld, _ := b.unseal(text); isOld {
			if stored[name], err = b.seal(password); err != nil {
				return false, err
			}
			changed = true
		}
	}
	return changed, nil
}

// sealed is a password as Kafka stores it in ZooKeeper (KIP-226): the ciphertext
// with all that it takes to decrypt it, but for the secret.
type sealed map[string]string

func (s sealed) put(field string, data []byte) { s[field] = base64.StdEncoding.EncodeToString(data) }

// get returns what it can of a damaged field, which then fails to decrypt.
func (s sealed) get(field string) []byte {
	data, _ := base64.StdEncoding.DecodeString(s[field])
	return data
}

func (s sealed) random(field string, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.Read(data) // It never fails.
	s.put(field, data)
	return data
}

func (s sealed) cipher(secret string) (cipher.Block, error) {
	iterations, badIterations := strconv.ParseUint(s["iterations"], 10, 24)
	bits, badLength := strconv.ParseUint(s["keyLength"], 10, 9)
	factory := keyFactories[s["keyFactoryAlgorithm"]]
	if factory == nil || badIterations != nil || badLength != nil || !slices.Contains([]string{aesCBC, aesGCM}, s["cipherAlgorithm"]) {
		return nil, errors.New("it is not encrypted in a way that Klamm knows")
	}
	key, err := pbkdf2.Key(factory, secret, s.get("salt"), int(iterations), int(bits/8))
	if err != nil {
		return nil, err
	}
	return aes.NewCipher(key)
}

func javaLength(text string) string { return strconv.Itoa(len(utf16.Encode([]rune(text)))) }

func (b *Broker) seal(password string) (string, error) {
	get := b.values.get
	secret := get("password.encoder.secret").text
	if secret == "" {
		return "", errors.New("a password can be stored only if the broker has password.encoder.secret")
	}
	s := sealed{
		"keyFactoryAlgorithm": cmp.Or(get("password.encoder.keyfactory.algorithm").text, defaultKeyFactory),
		"cipherAlgorithm":     get("password.encoder.cipher.algorithm").text,
		"keyLength":           get("password.encoder.key.length").text,
		"iterations":          get("password.encoder.iterations").text,
		"passwordLength":      javaLength(password),
	}
	s.random("salt", 256)
	block, err := s.cipher(secret)
	if err != nil {
		return "", err
	}
	data := []byte(password)
	if s["cipherAlgorithm"] == aesGCM {
		gcm, _ := cipher.NewGCM(block) // It fails only for other ciphers than AES.
		data = gcm.Seal(nil, s.random("initializationVector", gcm.NonceSize()), data, nil)
		s["authenticationTagLength"] = strconv.Itoa(8 * gcm.Overhead())
	} else {
		padding := aes.BlockSize - len(data)%aes.BlockSize
		data = append(data, bytes.Repeat([]byte{byte(padding)}, padding)...)
		cipher.NewCBCEncrypter(block, s.random("initializationVector", aes.BlockSize)).CryptBlocks(data, data)
	}
	s.put("encryptedPassword", data)
	var fields []string
	for _, field := range slices.Sorted(maps.Keys(s)) {
		fields = append(fields, field+":"+s[field])
	}
	return strings.Join(fields, ","), nil
}

// unseal tries the secret, and then the old one.
func (b *Broker) unseal(text string) (password string, isOld bool, err error) {
	s := sealed{}
	for _, field := range properties.SplitList(text) {
		name, value, _ := strings.Cut(field, ":")
		s[name] = value
	}
	for i, name := range []string{"password.encoder.secret", "password.encoder.old.secret"} {
		block, err := s.cipher(b.values.get(name).text)
		if err != nil {
			return "", false, fmt.Errorf("the password cannot be decrypted: %w", err)
		}
		// CBC has no check of its own, so a wrong secret shows only as nonsense.
		if data, ok := s.decrypt(block); ok && utf8.Valid(data) && javaLength(string(data)) == s["passwordLength"] {
			return string(data), i > 0, nil
		}
	}
	return "", false, errors.New("the password was not encrypted with this broker's password.encoder.secret")
}

func (s sealed) decrypt(block cipher.Block) ([]byte, bool) {
	data, vector := s.get("encryptedPassword"), s.get("initializationVector")
	if s["cipherAlgorithm"] == aesGCM {
		gcm, err := cipher.NewGCMWithNonceSize(block, len(vector))
		if err == nil {
			data, err = gcm.Open(nil, vector, data, nil)
		}
		return data, err == nil
	}
	if len(vector) != aes.BlockSize || len(data) == 0 || len(data)%aes.BlockSize != 0 {
		return nil, false
	}
	cipher.NewCBCDecrypter(block, vector).CryptBlocks(data, data)
	padding := data[len(data)-1:]
	return bytes.CutSuffix(data, bytes.Repeat(padding, int(padding[0])))
}

package keys

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

// Prefix begins every secret.
const Prefix = "finis_"

const (
	secretBytes = 20
	secretLen   = len(Prefix) + 2*secretBytes
)

// A digest is a secret's hash. Secrets are random, so a fast hash is enough.
type digest [sha256.Size]byte

func newSecret() (string, digest) {
	var random [secretBytes]byte
	_, _ = rand.Read(random[:]) // never fails
	secret := Prefix + hex.EncodeToString(random[:])
	hash, _ := hashSecret(secret)
	return secret, hash
}

// IsSecret reports whether text has the shape of a secret.
func IsSecret(text string) bool { return len(text) == secretLen && strings.HasPrefix(text, Prefix) }

// hashSecret reports false for text that cannot be a secret.
func hashSecret(secret string) (digest, bool) {
	if !IsSecret(secret) {
		return digest{}, false
	}
	var onStack [secretLen]byte
	copy(onStack[:], secret)
	return sha256.Sum256(onStack[:]), true
}

// Package ticket lets any server of a fleet act once on an admission that another made.
//
// A server signs tickets with a random secret, which it puts in a Redis hash and
// replaces every few seconds. The same hash notes which of those tickets were used.
// So when Redis drops the hash, at its expiry or by losing data, the tickets end
// with it, and none can be used again.
package ticket

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"hash"
	"strings"
)

// The ways in which a ticket is turned down.
var (
	ErrForged  = errors.New("it is damaged, or no server of this fleet made it")
	ErrExpired = errors.New("it has expired, or Redis has lost its record")
	ErrUsed    = errors.New("it has been used")
)

// Admission is what a ticket stands for.
type Admission struct {
	Counter, Key string
	Receipt      []byte
}

// A ticket is these parts, in URL-safe base64: the version, the secret's id, a serial
// number, the lengths of the counter and the key, those two, the receipt, and the signature.
const (
	version = 1

	idAt, serialAt, lengthsAt, textAt = 1, 9, 17, 21

	signatureBytes = 16
	maxText        = 2 << 10 // the longest name and key take three quarters of it
)

var encoding = base64.RawURLEncoding.Strict()

type secretID [serialAt - idAt]byte

func encode(id secretID, serial uint64, a Admission, mac hash.Hash) string {
	raw := make([]byte, 0, textAt+len(a.Counter)+len(a.Key)+len(a.Receipt)+sha256.Size)
	raw = binary.BigEndian.AppendUint64(append(append(raw, version), id[:]...), serial)
	raw = binary.BigEndian.AppendUint16(raw, uint16(len(a.Counter)))
	raw = binary.BigEndian.AppendUint16(raw, uint16(len(a.Key)))
	raw = append(append(append(raw, a.Counter...), a.Key...), a.Receipt...)
	mac.Reset()
	mac.Write(raw)
	return encoding.EncodeToString(mac.Sum(raw)[:len(raw)+signatureBytes])
}

// claimed is a ticket whose signature has yet to be checked.
type claimed struct {
	Admission
	id     secretID
	serial uint64
	text   string
}

func decode(text string) (claimed, error) {
	c := claimed{text: strings.TrimSpace(text)}
	if len(c.text) > maxText {
		return c, ErrForged
	}
	raw, err := encoding.DecodeString(c.text)
	if err != nil || len(raw) < textAt+signatureBytes || raw[0] != version {
		return c, ErrForged
	}
	keyAt := textAt + int(binary.BigEndian.Uint16(raw[lengthsAt:]))
	receiptAt := keyAt + int(binary.BigEndian.Uint16(raw[lengthsAt+2:]))
	end := len(raw) - signatureBytes
	if receiptAt > end {
		return c, ErrForged
	}
	c.id, c.serial = secretID(raw[idAt:]), binary.BigEndian.Uint64(raw[serialAt:])
	c.Admission = Admission{Counter: string(raw[textAt:keyAt]), Key: string(raw[keyAt:receiptAt]), Receipt: raw[receiptAt:end]}
	return c, nil
}

func (c claimed) signedWith(secret string) bool {
	return hmac.Equal([]byte(c.text), []byte(encode(c.id, c.serial, c.Admission, newMAC(secret))))
}

func newMAC(secret string) hash.Hash { return hmac.New(sha256.New, []byte(secret)) }

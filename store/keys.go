package store

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/cespare/xxhash/v2"

	"github.com/hitring/hitring/internal/level"
)

const (
	// Shards is how many ways a counter's keys are split.
	Shards = 16

	// BucketSlots is how many slots one bucket holds.
	BucketSlots = level.BucketSlots

	// root follows the user's prefix in every key name, and carries the format's version.
	root = "hitring:1:"
)

// tags[i] hashes to cluster slot 1024*i + 512, so that any even split of the
// slots is an even split of the shards.
var tags = [Shards]string{
	"04s", "003", "pt6", "4x6", "0ay", "0e9", "4mt", "4i4",
	"265", "22u", "c0h", "6zp", "gio", "od7", "6o2", "6kr",
}

var levelNames = [level.Count]string{level.Minute: "60s:", level.Quarter: "900s:", level.Day: "86400s:", level.Fine: "fine:"}

// A name has no braces, which would move its keys to another slot, and nothing
// that needs quoting in an ACL pattern or on a terminal.
var validName = regexp.MustCompile(`^[A-Za-z0-9._:/-]+$`)

const maxName = 128

func checkName(name string) error {
	if len(name) > maxName || !validName.MatchString(name) {
		return fmt.Errorf("name %.140q is not 1 to %d letters, digits or any of . _ : / -", name, maxName)
	}
	return nil
}

func checkPrefix(prefix string) error {
	switch {
	case strings.ContainsAny(prefix, "{}"):
		return fmt.Errorf("prefix %.140q has a brace, which would move the keys to another cluster slot", prefix)
	case len(prefix) > maxName || !utf8.ValidString(prefix) || strings.ContainsFunc(prefix, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }):
		return fmt.Errorf("prefix %.140q is not up to %d bytes of printable text without spaces", prefix, maxName)
	}
	return nil
}

// ShardOf returns the shard that holds a counted key.
func ShardOf(key string) int { return int(xxhash.Sum64String(key) % Shards) }

// BucketOf returns the index of the bucket that holds a slot.
func BucketOf(slot int64) int64 { return level.BucketOf(slot) }

// Bucket names one Redis hash of a counter: 60 slots of one level and one shard.
type Bucket struct {
	Shard int
	Level level.Level
	Index int64
}

func (s *Store) bucketKey(b Bucket) string {
	var digits [20]byte
	return s.shardPrefix[b.Shard] + levelNames[b.Level] + string(strconv.AppendInt(digits[:0], b.Index, 10))
}

func shardPrefix(prefix, name string, shard int) string {
	return prefix + root + name + ":{" + tags[shard] + "}:"
}

func registryKey(prefix, name string) string { return shardPrefix(prefix, name, 0) + "registry" }

// indexKey lists the counters. It shares the registries' tag.
func indexKey(prefix string) string { return prefix + root + "{" + tags[0] + "}:counters" }

// Field names an entry of a bucket. Its first byte tells its kind.
type Field = string

const (
	// TotalField holds the sum of all keys in the bucket.
	TotalField Field = "t"

	// VersionField changes with every write to the bucket.
	VersionField Field = "v"

	countKind  = "k"
	floorKind  = "r"
	markKind   = "m"
	serverKind = "s:" // in the registry
)

// CountField returns the field that holds a key's counts.
func CountField(key string) Field { return countKind + key }

// FloorField returns the field that holds what resets have taken from a key.
func FloorField(key string) Field { return floorKind + key }

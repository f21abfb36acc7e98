// Package level is the arithmetic of keeping the same hits in slots of several
// widths. It says which levels a counter writes, how long each is kept, and which
// slots of which levels add up to a range. It reads no clock and does no I/O.
//
// A slot with no level named is a slot of Base.
package level

import (
	"time"

	"github.com/hitring/hitring/internal/clock"
)

// Level is one width of slot.
type Level uint8

const (
	// Base has slots of the counter's Resolution, and is always written.
	Base Level = iota
	// Minute serves windows of up to two days.
	Minute
	// Quarter has slots of 15 minutes, so that every zone's midnight is an edge.
	Quarter
	// Day has the days of UTC.
	Day
	// Fine has a slot for each tick, a sixtieth of a base slot. Only limiters
	// write it, to tell when within a slot their hits came.
	Fine

	// Count is the number of levels.
	Count
)

const (
	// BucketSlots is how many slots of any level share a Redis hash.
	BucketSlots = 60

	// MaxBaseSlots is the longest Retention that Base keeps whole: a day of seconds.
	MaxBaseSlots = 86_400

	// MaxRetention bounds a Retention that is longer than that.
	MaxRetention = 400 * 24 * time.Hour

	shortBaseSlots = 3600 // what Base keeps of such a Retention
	hour           = 3600
	minuteKeep     = 48 * hour
)

var seconds = [Count]int64{Minute: 60, Quarter: 900, Day: 24 * hour}

// Seconds returns the width of a level that is coarser than Base.
func (l Level) Seconds() int64 { return seconds[l] }

// BucketOf returns the index of the bucket that holds a slot of any level.
func BucketOf(slot int64) int64 { return clock.FloorDiv(slot, BucketSlots) }

// Span is the slots of one level from First to Last.
type Span struct {
	Level       Level
	First, Last int64
}

// Tier says which levels are written. Each tier includes the ones below it.
type Tier uint8

const (
	baseOnly Tier = iota
	withMinutes
	withDays
)

func ceilDiv(a, b int64) int64 { return -clock.FloorDiv(-a, b) }

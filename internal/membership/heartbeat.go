package membership

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/hitring/hitring/internal/clock"
	"github.com/hitring/hitring/internal/level"
	"github.com/hitring/hitring/store"
)

const (
	// A server is taken for dead after missing this many heartbeats and this long more.
	deadBeats = 3
	deadGrace = 10 * time.Second

	// relistEvery is how often a server renews its counter's place in the index.
	relistEvery = 30 * time.Second

	// maxProposals bounds the round trips in which a heartbeat tries to change the
	// layout. It loses one only to another server's change.
	maxProposals = 8
)

var errContended = errors.New("other servers keep changing the counter's settings")

// Heartbeat joins if need be, and tells the registry how far this server has
// flushed. A server that only reads just keeps up with the clock and the layout.
func (m *Member) Heartbeat(ctx context.Context) error {
	if err := m.Join(ctx); err != nil {
		return err
	}
	return m.inTurn(ctx, func(ctx context.Context) error {
		if m.cfg.Server.Writes() {
			return m.heartbeat(ctx, false)
		}
		found, err := Find(ctx, m.cfg.Store)
		if err != nil {
			return err
		}
		if m.setClock(found.Sample); found.Resolution == 0 {
			return nil
		}
		return m.adopt(found.Settings)
	})
}

// Leave removes this server from the registry for good.
func (m *Member) Leave(ctx context.Context) error {
	return m.inTurn(ctx, func(ctx context.Context) (err error) {
		if m.cfg.Server.Writes() && m.clockSet && m.inForce != nil {
			err = m.heartbeat(ctx, true)
		}
		m.left = true
		return err
	})
}

// heartbeat takes more than one round trip only while the layout is changing.
func (m *Member) heartbeat(ctx context.Context, leave bool) error {
	if m.left {
		return nil
	}
	for range maxProposals {
		if err := m.propose(ctx, leave); err != nil {
			return err
		}
		if m.inForce != nil && m.stored.Serves(m.wanted(m.cfg.Server.Now().Unix())) && (leave || m.reportedTier >= m.inForce.Tier()) {
			return nil
		}
	}
	return errContended
}

// wanted returns the layout that this server would have the registry hold.
func (m *Member) wanted(now int64) *level.Layout {
	known := m.cfg.Layout.Declared(0, now)
	former := &m.stored.Layout
	if m.inForce != nil {
		known = known.Merge(now, m.inForce)
		if m.inForce.Tier() > former.Tier() {
			former = m.inForce
		}
	}
	want := known.Merge(now, m.cfg.Layout.Declared(m.longRule.Load(), now), m.storedLayout(now))
	if former.Resolution != 0 && want.Tier() > former.Tier() {
		want = want.Succeeding(former, now)
	}
	if m.orphans && m.inForce == nil {
		want = want.Succeeding(level.For(want.Step(level.Base), time.Hour), now)
	}
	if m.laggingUntil.Unix() > now {
		want = want.Tolerating(m.laggingUntil.Unix(), now)
	}
	return want
}

// storedLayout returns what the registry's settings say of the data.
func (m *Member) storedLayout(now int64) *level.Layout {
	if m.stored.BaseOnly {
		return m.stored.Unfilled(now)
	}
	return &m.stored.Layout
}

func (m *Member) propose(ctx context.Context, leave bool) error {
	server := m.cfg.Server
	h := m.nextHeartbeat(leave)
	reads, compare := server.SampleMarks()
	h.Reads = reads
	sent := time.Now()
	roster, now, err := m.cfg.Store.Heartbeat(ctx, h)
	if err != nil {
		return err
	}
	m.setClock(clock.Sample{Time: now, Sent: sent, Received: time.Now()})
	forgotten := m.noteAnswer(h, roster)
	taken := roster.Serves(h.Layout)
	if m.stored = roster.Settings; !taken && m.inForce == nil && roster.Resolution == h.Layout.Resolution {
		return nil // nothing may be written until the registry has this server's needs
	}
	if err := m.adopt(roster.Settings); err != nil {
		return err
	}
	if former := &h.Replaces.Layout; taken && former.Resolution != 0 && !former.Serves(h.Layout) {
		m.prolong(former)
	} else if now := h.Server.Seen; m.replaced != nil && (h.Leave || (now.After(m.allHeardBy) && now.After(m.laggingUntil))) {
		server.SetLayout(m.inForce, m.replaced)
		m.replaced = nil
	}
	server.SetRoster(h.Server, roster, forgotten)
	compare()
	return nil
}

func (m *Member) deadline(now time.Time) time.Time {
	return now.Add(deadBeats*m.cfg.FlushInterval + deadGrace)
}

func (m *Member) nextHeartbeat(leave bool) store.Heartbeat {
	now := m.cfg.Server.Now()
	h := store.Heartbeat{
		Layout:   m.wanted(now.Unix()),
		Replaces: m.stored,
		Leave:    leave,
		Server: store.Server{
			Host:          hostname(),
			Seen:          now,
			Deadline:      m.deadline(now),
			FlushedUntil:  m.cfg.Server.FlushedUntil(),
			FlushInterval: m.cfg.FlushInterval,
			Retention:     m.cfg.Layout.Retention(),
			Limits:        m.limits.Load(),
		},
	}
	if h.Server.Tier = h.Layout.Tier(); m.inForce != nil {
		h.Server.Tier = m.inForce.Tier()
	}
	// A server that lags may be the one whose heartbeats look through the fleet.
	mayLag := h.Layout.Tier() > m.stored.Tier() || m.stored.BaseOnly || m.laggingUntil.After(m.lastSeen)
	h.Recount = mayLag || (h.Server.Limits && (leave || now.After(m.countedUntil)))
	if leave || now.Sub(m.listedAt).Abs() >= relistEvery {
		h.ListFor = h.Layout.Retention() + level.BucketSlots*h.Layout.Step(level.Base) + store.Grace + relistEvery
	}
	return h
}

// noteAnswer reports whether the registry had forgotten the last heartbeat. It is
// one more key whose last write this server knows.
func (m *Member) noteAnswer(h store.Heartbeat, roster store.Roster) (forgotten bool) {
	forgotten = !m.lastSeen.IsZero() && roster.LastSeen.Before(m.lastSeen.Truncate(time.Millisecond))
	switch {
	case forgotten:
		m.listedAt, m.forgotAt = time.Time{}, h.Server.Seen.Unix()
	case h.ListFor > 0:
		m.listedAt = h.Server.Seen
	}
	if h.Server.Limits {
		m.countedUntil = h.Server.Deadline
	}
	if roster.LaggingUntil.After(m.laggingUntil) {
		m.laggingUntil = roster.LaggingUntil
	}
	m.lastSeen, m.reportedTier = h.Server.Seen, h.Server.Tier
	return forgotten
}

func hostname() string {
	host, _ := os.Hostname() // only a label
	return fmt.Sprintf("%s:%d", strings.ReplaceAll(host, " ", "_"), os.Getpid())
}

// Settled returns the time before which every live server has flushed, by
// entries that were asked for at the given time.
func Settled(servers []store.Server, asked time.Time) time.Time {
	settled := asked
	for _, s := range servers {
		if s.LiveAt(asked) && s.FlushedUntil.Before(settled) {
			settled = s.FlushedUntil
		}
	}
	return settled
}

package sim

import (
	"cmp"
	"slices"
	"sync"
	"testing/synctest"
	"time"
)

// schedule says what happens when. It is all that differs between the two layers.
type schedule interface {
	// hold has launch called with a pipeline that was just sent.
	hold(p *pipeline, launch func(*pipeline))

	// after runs an event of the network or of Redis.
	after(time.Duration, func())

	// wait lets the world run for a time, or until done is closed.
	wait(most time.Duration, done <-chan struct{})
}

// concurrent leaves all to Go's scheduler.
type concurrent struct{}

func (concurrent) hold(p *pipeline, launch func(*pipeline)) { launch(p) }

func (concurrent) after(d time.Duration, event func()) { time.AfterFunc(d, event) }

func (concurrent) wait(most time.Duration, done <-chan struct{}) {
	if most > 0 {
		select {
		case <-done:
		case <-time.After(most):
		}
	}
}

// stepwise makes one thing happen at a time, and only once every server is at rest.
type stepwise struct {
	events  []event // by time
	arrived chan struct{}

	mu     sync.Mutex
	held   []*pipeline
	launch func(*pipeline)
}

type event struct {
	at  time.Time
	run func()
}

func (s *stepwise) hold(p *pipeline, launch func(*pipeline)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.held, s.launch = append(s.held, p), launch
	select {
	case s.arrived <- struct{}{}:
	default:
	}
}

func (s *stepwise) after(d time.Duration, run func()) {
	at := time.Now().Add(d)
	i, _ := slices.BinarySearchFunc(s.events, at, func(e event, at time.Time) int { return cmp.Or(e.at.Compare(at), -1) })
	s.events = slices.Insert(s.events, i, event{at, run})
}

func (s *stepwise) wait(most time.Duration, done <-chan struct{}) {
	// No two steps share an instant, or the timers that they start would fire in random order.
	for end := time.Now().Add(most + time.Microsecond); ; {
		synctest.Wait()
		s.launchHeld()
		next := end
		if len(s.events) > 0 && s.events[0].at.Before(end) {
			next = s.events[0].at
		}
		switch {
		case isClosed(done) || !time.Now().Before(end):
			return
		case time.Now().Before(next):
			timer := time.NewTimer(time.Until(next))
			select {
			case <-timer.C:
			case <-s.arrived:
			case <-done:
			}
			timer.Stop()
		default:
			e := s.events[0]
			s.events = s.events[1:]
			e.run()
		}
	}
}

// launchHeld goes by who sent what, and not by who came first.
func (s *stepwise) launchHeld() {
	s.mu.Lock()
	held, launch := s.held, s.launch
	s.held = nil
	s.mu.Unlock()
	slices.SortStableFunc(held, func(a, b *pipeline) int {
		return cmp.Or(cmp.Compare(a.from.id, b.from.id), cmp.Compare(describe(a.cmds[0]), describe(b.cmds[0])), cmp.Compare(len(a.cmds), len(b.cmds)))
	})
	for _, p := range held {
		launch(p)
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// Package line has callers take turns, in order of arrival, and sends away those
// whose deadline will pass before their turn can come. It knows nothing of Redis.
package line

import (
	"container/list"
	"sync"
	"time"
)

// reviewEvery bounds how often a line is searched for deadlines that cannot be met.
const reviewEvery = 100 * time.Millisecond

// Lines has a line for each name that someone waits on. Its zero value is ready,
// and it is safe for concurrent use. S is what the callers of one line hand on.
type Lines[K comparable, S any] struct {
	mu    sync.Mutex
	lines map[K]*line[S]
}

type line[S any] struct {
	places   list.List
	weight   int64     // of all places
	opens    time.Time // before which the first will not be served
	reviewed time.Time // what opens was at the last search
	state    S
}

// Place is one caller's place in a line.
type Place[S any] struct {
	// Turn gets true when the caller is first, or false if it is sent away.
	Turn chan bool

	mu       *sync.Mutex
	line     *line[S]
	element  *list.Element // nil once it has left
	weight   int64
	deadline time.Time
	forget   func()
}

// Join returns a place at the end of a line, which the caller must Leave. The deadline
// may be zero. leastTime says how long it takes at least to serve so much weight.
func (ls *Lines[K, S]) Join(name K, weight int64, deadline time.Time, leastTime func(weight int64) time.Duration) *Place[S] {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	l := ls.lines[name]
	if l == nil {
		if l = new(line[S]); ls.lines == nil {
			ls.lines = make(map[K]*line[S])
		}
		ls.lines[name] = l
	}
	p := &Place[S]{Turn: make(chan bool, 1), mu: &ls.mu, line: l, weight: weight, deadline: deadline, forget: func() { delete(ls.lines, name) }}
	p.element, l.weight = l.places.PushBack(p), l.weight+weight
	switch {
	case l.places.Len() == 1:
		p.Turn <- true
	case !deadline.IsZero() && time.Until(deadline)-max(0, time.Until(l.opens)) < leastTime(l.weight):
		p.sendAway()
	}
	return p
}

// State is for the caller whose turn it is.
func (p *Place[S]) State() *S { return &p.line.state }

// Postpone is for the caller whose turn it is, to say that nobody is served before a time.
func (p *Place[S]) Postpone(until time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	l := p.line
	if l.opens = until; until.Sub(l.reviewed).Abs() < reviewEvery {
		return
	}
	l.reviewed = until
	for e := p.element.Next(); e != nil; {
		other := e.Value.(*Place[S])
		if e = e.Next(); !other.deadline.IsZero() && other.deadline.Before(until) {
			other.sendAway()
		}
	}
}

// Served is for the caller whose turn it is. It holds up the line until it leaves,
// and no longer counts among those who need serving.
func (p *Place[S]) Served() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.line.weight, p.weight = p.line.weight-p.weight, 0
}

// Leave gives up the place, and the turn with it.
func (p *Place[S]) Leave() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.element == nil {
		return
	}
	first := p.element.Prev() == nil
	p.remove()
	if next := p.line.places.Front(); next == nil {
		p.forget()
	} else if first {
		p.line.opens = time.Time{} // the next may need less
		next.Value.(*Place[S]).Turn <- true
	}
}

func (p *Place[S]) sendAway() {
	p.remove()
	p.Turn <- false
}

func (p *Place[S]) remove() {
	p.line.places.Remove(p.element)
	p.element, p.line.weight = nil, p.line.weight-p.weight
}

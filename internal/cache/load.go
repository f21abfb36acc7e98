package cache

import (
	"slices"

	"github.com/hitring/hitring/internal/buffer"
	"github.com/hitring/hitring/internal/level"
	"github.com/hitring/hitring/internal/lookup"
	"github.com/hitring/hitring/internal/ring"
	"github.com/hitring/hitring/internal/sender"
	"github.com/hitring/hitring/store"
)

// maxFields is about how many counts one shard reads in one round trip.
const maxFields = 32_000

// load is the first read of a key's window, for all who wait on it.
type load struct {
	loadID
	done  chan struct{}
	count int64
	err   error
}

type loadID struct {
	key    string
	window level.Window
}

// loader is the job that reads a shard's loads. Those of one window share their commands.
type loader struct {
	shard   *shard
	loads   map[loadID]*load
	waiting []*load
	groups  []*loadGroup // in flight
}

type loadGroup struct {
	lookup.Lookup
	loads  []*load
	layout *level.Layout
}

func (l *loader) add(to *sender.Sender, s *buffer.Shard, key string, w level.Window) *load {
	id := loadID{key, w}
	if len(l.loads) == 0 {
		l.loads = make(map[loadID]*load)
		to.Submit(s.Index(), l)
	}
	if l.loads[id] == nil {
		l.loads[id] = &load{loadID: id, done: make(chan struct{})}
		l.waiting = append(l.waiting, l.loads[id])
	}
	return l.loads[id]
}

func (l *loader) Plan(p *sender.Part) {
	for fields := int64(0); len(l.waiting) > 0 && fields < maxFields; l.waiting = l.waiting[1:] {
		next := l.waiting[0]
		i := slices.IndexFunc(l.groups, func(g *loadGroup) bool { return g.loads[0].window == next.window && len(g.loads) < store.MaxFields })
		if i < 0 {
			i, l.groups = len(l.groups), append(l.groups, &loadGroup{layout: p.Shard.Buffer().Layout()})
		}
		g := l.groups[i]
		g.loads, g.Keys = append(g.loads, next), append(g.Keys, next.key)
		fields += next.window.Steps/level.BucketSlots + 2
	}
	_, now := p.Shard.Buffer().Clock().Read()
	for _, g := range l.groups {
		w := g.loads[0].window
		first, last := g.layout.SlotOf(w.Level, w.First(now)), g.layout.SlotOf(w.Level, now+ring.Lead)
		g.Plan(p.Shard, spansOf(g.layout, w.Level, first, last, now))
		p.Read(&g.Lookup)
	}
}

func (l *loader) Settle(p *sender.Part) bool {
	for _, g := range l.groups {
		err := g.Complete(p.Shard, false)
		for i, ld := range g.loads {
			if ld.err = err; err == nil {
				ld.count, ld.err = l.install(p.Shard, g, i)
			}
			l.finish(ld)
		}
	}
	l.groups = nil
	p.Shard.Shrink()
	return len(l.loads) == 0
}

func (l *loader) install(s *buffer.Shard, g *loadGroup, i int) (count int64, err error) {
	w, e := g.loads[i].window, s.Entry(g.Keys[i])
	v := viewOf(e, w.Level)
	if v == nil {
		v = &view{window: w}
		s.Attach(e, &v.View, v)
		l.shard.views = append(l.shard.views, v)
	}
	if err := v.read(&g.Lookup, i, g.layout); err != nil {
		s.DropViews(e)
		return 0, err
	}
	now, slot := s.Buffer().Clock().Read()
	if w.Steps >= v.window.Steps {
		v.window, v.loadedAt = w, now
	}
	return v.sum(w, now, slot), nil
}

// read replaces the slots that a lookup has read.
func (v *view) read(from *lookup.Lookup, key int, y *level.Layout) error {
	r := ring.Rewriter{Slots: &v.slots}
	err := from.Visit(key, func(span level.Span, counts []int64) { v.put(&r, y, span, counts) })
	r.Done()
	v.Account()
	return err
}

func (l *loader) Fail(_ *sender.Part, err error) {
	for _, ld := range l.loads {
		ld.err = err
		l.finish(ld)
	}
	l.waiting, l.groups = nil, nil
}

func (l *loader) finish(ld *load) {
	delete(l.loads, ld.loadID)
	close(ld.done)
}

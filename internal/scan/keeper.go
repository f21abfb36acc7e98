package scan

import (
	"sync"
	"time"

	"github.com/hitring/hitring/internal/buffer"
	"github.com/hitring/hitring/store"
)

// keepFor outlasts the usual intervals of dashboards and scrapes.
const keepFor = 2 * time.Minute

// keeper holds tables from one query to its repeat, in borrowed memory. A table that
// does not fit displaces none, so a counter too large for it still gains in part.
type keeper struct {
	buffer *buffer.Buffer
	closed <-chan struct{}

	mu       sync.Mutex // is taken under a shard's lock
	tables   map[tableID]keptTable
	sweeping bool
}

type tableID struct {
	name, prefix string
	shard        int
}

type keptTable struct {
	table *table
	bytes int64
	since time.Time
}

func newKeeper(b *buffer.Buffer, closed <-chan struct{}) *keeper {
	k := &keeper{buffer: b, closed: closed}
	b.OnShortage(k.dropAll)
	return k
}

// take returns the table that was kept, or an empty one. It is the caller's alone.
func (k *keeper) take(q Query, shard int) *table {
	k.mu.Lock()
	defer k.mu.Unlock()
	if t := k.removeLocked(tableID{q.Name, q.Prefix, shard}); t != nil {
		return t
	}
	return newTable(shard)
}

func (k *keeper) put(q Query, t *table) {
	if q.Name != "" && len(t.columns) > 0 && k.tryToKeep(tableID{q.Name, q.Prefix, t.shard}, t) {
		// Beginning at its own shard spreads the loss of repair log over all of them.
		for i := range store.Shards {
			s := k.buffer.Lock((t.shard + i) % store.Shards)
			s.TrimLog()
			s.Unlock()
		}
	}
}

func (k *keeper) tryToKeep(id tableID, t *table) bool {
	bytes := t.bytes() + int64(len(id.prefix))
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.removeLocked(id); !k.buffer.Borrow(bytes) {
		return false
	}
	if k.tables == nil {
		k.tables = make(map[tableID]keptTable)
	}
	k.tables[id] = keptTable{t, bytes, time.Now()}
	if !k.sweeping {
		k.sweeping = true
		go k.sweep()
	}
	return true
}

func (k *keeper) removeLocked(id tableID) *table {
	kept := k.tables[id]
	delete(k.tables, id)
	k.buffer.Repay(kept.bytes)
	return kept.table
}

func (k *keeper) dropAll() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.dropIdleLocked(0)
}

func (k *keeper) dropIdleLocked(idle time.Duration) {
	for id, kept := range k.tables {
		if time.Since(kept.since) >= idle {
			k.removeLocked(id)
		}
	}
	if len(k.tables) == 0 {
		k.tables = nil
	}
}

// sweep runs for as long as anything is kept.
func (k *keeper) sweep() {
	for more := true; more; {
		idle := keepFor
		select {
		case <-k.closed:
			idle = 0
		case <-time.After(keepFor / 4):
		}
		k.mu.Lock()
		k.dropIdleLocked(idle)
		k.sweeping = k.tables != nil
		more = k.sweeping
		k.mu.Unlock()
	}
}

package engine

import "github.com/hitring/hitring/internal/ring"

// hot is the heat at which a key's tip is spread over the cores. It takes at
// least 500 hits within one sweep, and more if only two cores share the key.
const hot = 16

// heatLocked notes that a core has used up a tip's allowance. One busy core
// gains nothing from spreading, so only a change of core adds heat.
func (s *shard) heatLocked(ent *entry) {
	core := ring.Core()
	if core == ent.core {
		ent.heat = max(ent.heat, 1) - 1
		return
	}
	ent.core, ent.heat = core, min(ent.heat+2, 8*hot)
	if ent.heat >= hot && s.engine.memory.fits(ring.SpreadBytes, 0) && ent.tip.Spread() {
		s.growLocked(ring.SpreadBytes)
	}
}

// coolLocked gathers a tip that has not been hot since it was last called.
func (s *shard) coolLocked(ent *entry) {
	if ent.heat < hot {
		s.gatherLocked(ent)
	}
	ent.heat = 0
}

func (s *shard) gatherLocked(ent *entry) {
	if ent.tip.Gather() {
		s.growLocked(-ring.SpreadBytes)
	}
}

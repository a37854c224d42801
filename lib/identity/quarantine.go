package identity

import (
	"slices"

	"github.com/muster-charm/muster/lib/sets"
)

// A quarantine is on a unit's name. It covers every relation that the unit is
// on, outlasts them, and ends only when a rotation names that very unit.

// Quarantined returns the units that are in the ledger and get no new tokens, sorted.
func (l *Ledger) Quarantined() []string {
	var units []string
	for _, h := range l.Holders {
		if h.Quarantined {
			units = appendName(units, h.Name)
		}
	}
	return units
}

// namesakes returns a unit's holders, one for each endpoint that it is on.
func (l *Ledger) namesakes(unit string) []*Holder {
	var holders []*Holder
	first, _ := l.search(Key{Name: unit})
	for _, h := range l.Holders[first:] {
		if h.Name != unit {
			break
		}
		if h.Kind.Rotates() {
			holders = append(holders, h)
		}
	}
	return holders
}

func (d *Draft) setQuarantine(unit string, on bool) {
	for _, h := range d.namesakes(unit) {
		if h.Quarantined != on {
			h.Quarantined, d.changed = on, true
		}
	}
}

// leaveQuarantined keeps the quarantine of a unit that leaves. Its relation may
// only be suspended, or be made again.
func (d *Draft) leaveQuarantined(unit string) {
	if !slices.Contains(d.Barred, unit) {
		d.Barred, d.changed = append(d.Barred[max(0, len(d.Barred)+1-MaxUnits):], unit), true
	}
}

func (d *Draft) isQuarantined(unit string) bool {
	return slices.Contains(d.Barred, unit) || slices.ContainsFunc(d.namesakes(unit), func(h *Holder) bool { return h.Quarantined })
}

// release does what only an action that names a unit can: it ends its
// quarantine, and believes its request whatever a restore did.
func (d *Draft) release(unit string) {
	d.setQuarantine(unit, false)
	if i := slices.Index(d.Barred, unit); i >= 0 {
		d.Barred, d.changed = slices.Delete(d.Barred, i, i+1), true
	}
	for _, h := range d.namesakes(unit) {
		d.believe(h)
	}
}

// takeQuarantines puts back the quarantines that a unit remembers, and that
// this ledger has missed.
func (d *Draft) takeQuarantines(from string, r Report) {
	if len(r.Quarantined) == 0 {
		return
	}
	dead, newer := sets.Of(r.Dead), r.Ahead != 0 && r.Ahead >= d.committed
	for _, unit := range r.Quarantined {
		holders := d.namesakes(unit)
		missed := newer || d.SealedBy == 0 || slices.ContainsFunc(holders, func(h *Holder) bool { return h.holdsAny(dead) })
		if !missed || d.isQuarantined(unit) {
			continue
		}
		for _, h := range holders {
			d.drop(h, Revoked, "already quarantined on "+from, everyToken)
		}
		if d.setQuarantine(unit, true); len(holders) == 0 {
			d.leaveQuarantined(unit)
		}
	}
}

func (h *Holder) holdsAny(ids map[string]bool) bool {
	return slices.ContainsFunc(h.Tokens, func(t Token) bool { return ids[t.ID()] })
}

func (l *Ledger) tokenIDsOf(unit string) (ids []string) {
	for _, h := range l.namesakes(unit) {
		for _, t := range h.Tokens {
			ids = append(ids, t.ID())
		}
	}
	return ids
}

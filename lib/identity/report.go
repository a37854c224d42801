package identity

import (
	"maps"
	"slices"
	"time"

	"github.com/muster-charm/muster/lib/sets"
)

// LagLimit is how long a control-plane unit may take to serve a generation
// before it is reported, and joins go ahead without it. It leaves room for a
// hook that restarts an API server.
const LagLimit = 2 * time.Minute

// Report is what one control-plane unit tells the others.
type Report struct {
	// Reads is the newest Format that the unit opens. Zero is format 1.
	Reads int `json:"reads,omitempty"`
	// Served is the generation that the unit's token file shows.
	Served uint64 `json:"served,omitempty"`
	// Ahead is set instead when Juju holds an older ledger than the unit does.
	Ahead uint64 `json:"ahead,omitempty"`
	// Dead are ids in the ledger that the unit knows to have been revoked.
	Dead []string `json:"dead,omitempty"`
	// Quarantined are units that it knows to be so, though the ledger may not.
	Quarantined []string `json:"quarantined,omitempty"`
	// Joining has the revocations of joined nodes that the ledger lacks, and with
	// Ahead, all that the unit's own ledger says of them.
	Joining Joining `json:"joining,omitzero"`
	// Seen gives the first use of tokens that a rotation is waiting for.
	Seen map[string]time.Time `json:"seen,omitempty"`
	// Unused are the retiring tokens that the unit has never been shown, and Idle
	// those that it has not been shown for a day.
	Unused []string `json:"unused,omitempty"`
	Idle   []string `json:"idle,omitempty"`
	// Neighbours are the other units that Juju has deployed on the unit's machine.
	Neighbours []string `json:"neighbours,omitempty"`
}

// Reports holds each control-plane unit's report, by unit name.
type Reports map[string]Report

// Awaited is a generation that a unit has been expected to serve since a time.
type Awaited struct {
	Generation uint64    `json:"generation"`
	Since      time.Time `json:"since"`
}

// Lagging returns the control-plane units that have been behind for LagLimit.
func (l *Ledger) Lagging(reports Reports, now time.Time) []string {
	var units []string
	for _, h := range l.Holders {
		if h.Kind == ControlPlane && lags(h, reports[h.Name].Served, Awaited{l.Generation, l.Changed}, now) {
			units = append(units, h.Name)
		}
	}
	return units
}

func lags(h *Holder, served uint64, latest Awaited, now time.Time) bool {
	late := func(a Awaited) bool { return served < a.Generation && now.Sub(a.Since) >= LagLimit }
	// A unit without an Awaited has only just been added.
	return h.Awaited.Generation != 0 && (late(h.Awaited) || late(latest))
}

// TakeReports takes in the control-plane units' reports. It comes before any other
// change to the draft, as it may move the draft to a later generation. It
// reports whether it did, which means that Juju's data was rolled back.
func (d *Draft) TakeReports(reports Reports) (rolledBack bool) {
	d.reports = maps.Clone(reports)
	if d.RollbackUntold {
		rolledBack, d.RollbackUntold, d.changed = true, false, true
	}
	for unit, r := range reports {
		if r.Served > d.committed {
			r.Ahead, r.Served = r.Served, 0
			d.reports[unit] = r
		}
		if r.Ahead != 0 && r.Ahead >= d.committed {
			d.skipPast(r.Ahead)
			rolledBack = true
		}
	}
	d.raiseFormat()
	for _, unit := range slices.Sorted(maps.Keys(reports)) {
		d.takeQuarantines(unit, reports[unit])
		d.takeJoining(reports[unit])
		d.dropRevoked(reports[unit].Dead, "already revoked on "+unit)
		d.startOverlaps(reports[unit].Seen)
	}
	return rolledBack
}

func (d *Draft) dropRevoked(ids []string, reason string) {
	if len(ids) == 0 {
		return
	}
	dead := sets.Of(ids)
	isDead := func(t Token) bool { return dead[t.ID()] }
	for _, h := range d.Holders {
		if h.holdsAny(dead) {
			// This ledger has missed changes too, so its requests are no surer than Juju's.
			d.RolledBack, h.Restored = time.Time{}, false
			d.drop(h, Revoked, reason, isDead)
		}
	}
}

// servedBy returns the newest generation that all control-plane units serve,
// and the newest that all but the lagging ones do, and at least one.
func (d *Draft) servedBy() (all, prompt uint64) {
	all, prompt = d.committed, d.committed
	var newest uint64
	for _, h := range d.Holders {
		if h.Kind != ControlPlane {
			continue
		}
		served := d.reports[h.Name].Served
		all, newest = min(all, served), max(newest, served)
		if !lags(h, served, Awaited{d.committed, d.Changed}, d.now) {
			prompt = min(prompt, served)
		}
	}
	return all, min(prompt, newest)
}

// await starts the clock for each control-plane unit that was not behind
// already. One that was keeps its clock, or steady changes would hide it.
func (d *Draft) await() {
	for _, h := range d.Holders {
		if h.Kind != ControlPlane {
			continue
		}
		switch served := d.reports[h.Name].Served; {
		case served >= d.committed || h.Awaited.Generation == 0:
			h.Awaited = Awaited{d.Generation, d.now}
		case served >= h.Awaited.Generation:
			h.Awaited = Awaited{d.committed, d.Changed}
		}
	}
}

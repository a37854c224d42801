package identity

// Admit says whether the cluster has ever been able to hold a related unit to
// its rights. Until it has, the units that join get no tokens.
func (d *Draft) Admit(ready bool) {
	if d.unready = !ready; d.unready {
		return
	}
	for _, h := range d.Holders {
		if h.Unadmitted {
			h.Unadmitted, d.changed = false, true
		}
	}
}

// withholds reports whether a holder's new tokens have to stay pending.
func (l *Ledger) withholds(h *Holder) bool {
	return h.Unadmitted || h.Kind.Published() && l.Settings.NoDelivery
}

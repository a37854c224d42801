package ledger

import (
	"github.com/muster-charm/muster/lib/claim"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/state"
)

// Hooks learn of joined nodes from this unit's daemon, and tell it what the
// ledger says of them, in files. So they need no API server and no hook tool.
var (
	joinPolicy = state.Record[claim.Policy]{Path: host.JoinedDir + "/" + claim.PolicyFile}
	// DaemonsCopy is what the daemon knows of joined nodes, the dead among them.
	DaemonsCopy = reactive.Fact(func(u *reactive.Unit) (claim.Copy, error) {
		return state.Record[claim.Copy]{Path: host.JoinedDir + "/" + claim.CopyFile}.Load(u.Host)
	})
)

// Members returns the joined nodes that are alive in l, as far as the daemon has seen.
func Members(u *reactive.Unit, l *identity.Ledger) []claim.Member {
	if !l.Joining.Begun() {
		return nil
	}
	c, _ := DaemonsCopy(u) // The daemon writes it again.
	return l.Living(c)
}

// takeMembers reads the copy, which can be large, only if the hook has a use for it.
func takeMembers(u *reactive.Unit, d *Draft) {
	periodic := u.Env.Hook == "update-status"
	if !d.Joining.Begun() || !periodic && u.Env.Action == "" && !d.AwaitsNames() {
		return
	}
	if c, err := DaemonsCopy(u); err == nil {
		if d.KnowMembers(c); periodic {
			d.TakeCopy(c)
		}
	}
}

func tellDaemon(u *reactive.Unit, l *identity.Ledger) error {
	if !l.Joining.Begun() {
		return nil
	}
	return joinPolicy.Save(u.Host, l.JoinPolicy())
}

// revokedMembers returns the ids of the members that a tombstone ends which this unit has yet to serve.
func revokedMembers(u *reactive.Unit, o Opened) (ids []string) {
	news := o.Ledger.Joining.MissedBy(&identity.Ledger{Joining: o.Before.Joining}).Roll
	if len(news.Tombstones) == 0 {
		return nil
	}
	c, _ := DaemonsCopy(u) // Without it, only the policy can end them.
	for _, m := range c.Members {
		if news.Ends(m) {
			ids = append(ids, m.ID)
		}
	}
	return ids
}

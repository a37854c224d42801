package ledger

import (
	"iter"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/claim"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/state"
)

// Hooks learn of joined nodes from this unit's daemon, and tell it what the
// ledger says of them, in files. So they need no API server and no hook tool.
var (
	joinPolicy  = state.Record[claim.Policy]{Path: host.JoinedDir + "/" + claim.PolicyFile}
	daemonsFile = state.Record[claim.Copy]{Path: host.JoinedDir + "/" + claim.CopyFile}
)

// DaemonsCopy is what the daemon knows of joined nodes, the dead among them.
var DaemonsCopy = reactive.Fact(func(u *reactive.Unit) (claim.Copy, error) { return daemonsFile.Load(u.Host) })

// Members returns the joined nodes that are alive in l, as far as the daemon has seen.
func Members(u *reactive.Unit, l *identity.Ledger) []claim.Member {
	if !l.Joining.Begun() {
		return nil
	}
	c, _ := DaemonsCopy(u) // The daemon writes it again.
	return l.Living(c)
}

// MembersNow is Members for a caller that must not miss one, such as one that
// has joined since the hook began.
func MembersNow(u *reactive.Unit, l *identity.Ledger) ([]claim.Member, error) {
	if !l.Joining.Begun() {
		return nil, nil
	}
	c, err := daemonsFile.Load(u.Host)
	return l.Living(c), errors.Annotate(err, "cannot tell which nodes have joined until this unit's daemon has reached the API server")
}

// Records yields the ledger's tokens, and then those of joined nodes.
func Records(u *reactive.Unit, l *identity.Ledger) iter.Seq[identity.Record] {
	return func(yield func(identity.Record) bool) {
		for _, records := range []iter.Seq[identity.Record]{l.Records(), l.MemberRecords(Members(u, l), u.Now())} {
			for r := range records {
				if !yield(r) {
					return
				}
			}
		}
	}
}

// takeMembers reads the copy, which can be large, only if the hook has a use for it.
func takeMembers(u *reactive.Unit, d *Draft) {
	periodic := u.Env.Hook == "update-status"
	if !d.Joining.Begun() || !periodic && u.Env.Action == "" && !d.AwaitsNames() {
		return
	}
	if c, err := DaemonsCopy(u); err == nil && !c.Synced.IsZero() {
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

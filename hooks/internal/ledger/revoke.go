package ledger

import (
	"cmp"
	"slices"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/sets"
	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/lib/tokenfile"
	"github.com/muster-charm/muster/lib/webhook"
)

// This file is a revocation's whole path. It needs the peers' application
// databag and nothing else of Juju, and no free space on the disk.

// revocationFiles are read by the webhook, and overrule its other files.
var revocationFiles = []string{webhook.RevokedInMemory, webhook.RevokedOnDisk}

// Revocation is a draft that an action only takes tokens out of.
type Revocation struct {
	*Draft
	shown projection
}

// Revoke is Edit for an action that only ends tokens. It reads no option,
// request or report. The leader's peer hook follows, and reissues.
func (f Feature) Revoke(u *reactive.Unit) (Revocation, error) {
	o, err := openToEdit(u)
	if err != nil {
		return Revocation{}, err
	}
	r := Revocation{Draft: o.draft(u)}
	if r.Peers, err = model.PeerRelation(u); err != nil {
		return Revocation{}, err
	}
	r.TakeOwnReport(u.Env.Unit, o.report())
	takeMembers(u, r.Draft)
	// A row that was added by hand can be revoked too. The next hook reports a failure.
	if r.shown, err = f.project(u, o, lastLagging(u)); err == nil {
		r.Adopt(foreignTokens(r.shown.added), addedByHand)
	}
	r.Attribute(task(u))
	return r, nil
}

// Commit ends the tokens on this unit, and shares that. It reports whether
// this unit's webhook has been told.
func (r Revocation) Commit(u *reactive.Unit) (applied bool, err error) {
	applied = stopServing(u, r.shown, r.Draft) == nil
	if err := share(u, r.Draft); err != nil {
		return applied, err
	}
	u.CommitAnyway()
	return applied, nil
}

// Pending lists the control-plane units that have yet to apply the revocation.
func (r Revocation) Pending(u *reactive.Unit, applied bool) string {
	return strings.Join(slices.DeleteFunc(r.ControlPlane(), func(unit string) bool { return unit == u.Env.Unit && applied }), ", ")
}

// endUnadopted ends the rows of this unit's token file that the ledger could
// not take in, as on a full disk, and counts them.
func (r Revocation) endUnadopted(u *reactive.Unit) int {
	file, _ := tokenfile.Read(u.Host.Path(host.TokenFile)) // The next hook rebuilds a file that cannot be read.
	return r.RevokeForeign(foreignTokens(file.Rows))
}

func lastLagging(u *reactive.Unit) []string {
	if guard, err := webhook.ReadGuard(u.Host.Path(host.GuardFile)); err == nil && guard != nil {
		return guard.Lagging
	}
	return nil
}

// stopServing ends the draft's dropped tokens on this unit, ahead of the commit.
// It fails only if the webhook has not been told. The zero projection is a
// token file that could not be written.
func stopServing(u *reactive.Unit, p projection, d *Draft) error {
	hashes := newHashes(d.Revoked, d.Last.Revoked)
	if len(d.Dropped())+len(hashes)+len(d.Joining.MissedBy(d.Last).Roll.Tombstones) == 0 {
		return nil
	}
	listErr := listRevoked(u, d.Dropped(), hashes)
	if p.ledger == nil {
		return listErr
	}
	p.ledger = p.ledger.Without(d.Dropped(), hashes).WithRevocations(d.Joining)
	p.added = slices.DeleteFunc(slices.Clone(p.added), func(row tokenfile.Row) bool { return slices.Contains(hashes, row.Token.Hash()) })
	// They are remembered as dead first, so that they stay so if the hook is
	// killed, and with the quarantines, so that no successor is issued then.
	p.from.quarantined = slices.Concat(p.from.quarantined, d.Quarantined())
	err := cannotServe(OwnCopy.Save(u.Host, p.copy()))
	if err == nil {
		err = p.write(u, p.render())
	}
	if err == nil {
		return nil
	}
	return listErr
}

// endRevoked comes first in every hook. Whatever fails or hangs after it, the
// webhook refuses the tokens that this unit served and the ledger has dropped.
func endRevoked(u *reactive.Unit) error {
	o, err := Open(u)
	if err != nil || o.sealed == o.Before.Sealed || o.Before.Sealed == "" {
		return reactive.FatalOnly(err)
	}
	return listDropped(u, o, o.Before.Live)
}

// endGuarded is endRevoked for a unit that cannot write its files, and whose
// guard may then be ahead of its own copy of the ledger.
func endGuarded(u *reactive.Unit, o Opened) error {
	served := slices.Clone(o.dead)
	if guard, err := webhook.ReadGuard(u.Host.Path(host.GuardFile)); err == nil && guard != nil {
		for _, t := range guard.Live {
			served = append(served, t.ID)
		}
	}
	return listDropped(u, o, served)
}

func listDropped(u *reactive.Unit, o Opened, served []string) error {
	live := sets.Of(o.Alive().Memory().Live)
	dropped := slices.DeleteFunc(slices.Clone(served), func(id string) bool { return live[id] })
	return listRevoked(u, append(dropped, revokedMembers(u, o)...), newHashes(o.Ledger.Revoked, o.Before.Revoked))
}

func newHashes(all, old []token.Hash) []token.Hash {
	known := make(map[token.Hash]bool, len(old))
	for _, hash := range old {
		known[hash] = true
	}
	return slices.DeleteFunc(slices.Clone(all), func(hash token.Hash) bool { return known[hash] })
}

// listRevoked adds tokens to the revocation files. One of the two is enough.
func listRevoked(u *reactive.Unit, ids []string, hashes []token.Hash) error {
	dead := webhook.NewRevocations(ids, hashes)
	inMemory, onDisk := dead.AddTo(u.Host.Path(webhook.RevokedInMemory)), dead.AddTo(u.Host.Path(webhook.RevokedOnDisk))
	if inMemory == nil || onDisk == nil {
		return nil
	}
	return errors.Annotate(cmp.Or(onDisk, inMemory), "cannot end the revoked tokens on this unit; stop its API server")
}

// listedRevoked returns what the revocation files hold. One that cannot be read
// holds nothing: the ledger has the same news.
func listedRevoked(h *host.Host) (ids []string, hashes []token.Hash) {
	for _, file := range revocationFiles {
		if dead, err := webhook.ReadRevocations(h.Path(file)); err == nil {
			moreIDs, moreHashes := dead.List()
			ids, hashes = append(ids, moreIDs...), append(hashes, moreHashes...)
		}
	}
	return ids, hashes
}

// resetRevoked readies the revocation files for the next time, once this
// unit's other files leave their tokens out.
func resetRevoked(u *reactive.Unit) {
	err := webhook.ReserveRevocations(u.Host.Path(webhook.RevokedOnDisk))
	for _, file := range revocationFiles {
		err = cmp.Or(err, webhook.ClearRevocations(u.Host.Path(file)))
	}
	if err != nil {
		u.Warn("%v", err)
	}
}

// report is what this unit has to tell the leader of the ledger that it opened.
func (o Opened) report() identity.Report {
	r := identity.Report{Reads: identity.Format, Dead: o.dead, Quarantined: o.quarantined, Joining: o.joining()}
	if o.rolledBack {
		r.Ahead = o.Ledger.Generation
	}
	return r
}

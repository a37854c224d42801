package inventory

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/hooks/internal/ledger"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/listing"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/words"
)

type listParams struct {
	Application string         `json:"application"`
	Unit        string         `json:"unit"`
	Node        string         `json:"node"`
	Role        identity.Role  `json:"role"`
	State       identity.State `json:"state"`
	Format      string         `json:"format"`
}

func (f Feature) listIdentities(u *reactive.Unit, p listParams) (reactive.Results, error) {
	format, err := listing.ParseFormat(p.Format)
	if err != nil {
		return nil, err
	}
	o, err := ledger.Open(u)
	if err != nil {
		return nil, err
	}
	l := o.Alive()
	if err := cmp.Or(ledger.RefuseTokens(u, l), p.check(u, l)); err != nil {
		return nil, err
	}
	entries, err := p.entries(u, l)
	if err != nil {
		return nil, err
	}
	text, rows, err := listing.Identities.Fit(entries, format, listing.MaxBytes)
	if err != nil {
		return nil, err
	}
	units, err := f.describeServers(u, o)
	if err != nil {
		return nil, err
	}
	results := reactive.Results{"identities": text, "count": strconv.Itoa(len(entries)), "control-plane": units}
	if quarantined := p.quarantined(l); len(quarantined) > 0 {
		results["quarantined"] = words.List(quarantined, words.InResult)
	}
	if barred := l.Joining.BarredNodes(); len(barred) > 0 {
		results["barred"] = words.List(barred, words.InResult)
	}
	if rows < len(entries) {
		results["truncated"] = "true"
		results["file"], err = saveListing(u, entries, format)
	}
	return results, err
}

func (p listParams) check(u *reactive.Unit, l *identity.Ledger) error {
	switch {
	case p.Role != "" && !slices.Contains(identity.Roles, p.Role):
		return errors.Errorf("unknown role %q: choose from %s", p.Role, words.List(identity.Roles, words.InError))
	case p.State != "" && !slices.Contains(identity.States, p.State):
		return errors.Errorf("unknown state %q: choose from %s", p.State, words.List(identity.States, words.InError))
	}
	for _, s := range []identity.Selector{{Unit: p.Unit}, {Application: p.Application}, {Node: p.Node}} {
		if s.Single() && !s.PicksAny(ledger.Members(u, l)) {
			if _, err := l.Select(s); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p listParams) entries(u *reactive.Unit, l *identity.Ledger) ([]listing.Entry, error) {
	lastUsed, err := ledger.LastUses(u)
	if err != nil {
		return nil, err
	}
	now := u.Now()
	var entries []listing.Entry
	for r := range ledger.Records(u, l) {
		if node, _ := r.Holder.Node(); p.Node != "" && !strings.EqualFold(node, p.Node) {
			continue
		}
		standing := r.StateAt(now)
		if !wanted(p.Application, r.Holder.Application()) || !wanted(p.Unit, r.Holder.Name) || !wanted(p.Role, r.Role) || !wanted(p.State, standing) {
			continue
		}
		last := lastUsed[r.ID()]
		if !last.IsZero() && last.Before(r.Issued) {
			last = r.Issued // A peer shares only the day.
		}
		entries = append(entries, listing.Entry{
			Holder: r.Holder.Name, Application: r.Holder.Application(), Role: string(r.Role), User: r.User, Groups: r.Groups,
			TokenID: r.ID(), State: string(standing), Issued: r.Issued, Expires: r.Expires(), LastUsed: last, Note: noteOn(r),
		})
	}
	return entries, nil
}

// quarantined lists the units that may have no token to show it by.
func (p listParams) quarantined(l *identity.Ledger) []string {
	units := slices.Compact(slices.Sorted(slices.Values(slices.Concat(l.Quarantined(), l.Barred))))
	return slices.DeleteFunc(units, func(unit string) bool { return !wanted(p.Unit, unit) || !wanted(p.Application, path.Dir(unit)) })
}

// wanted reports whether a value passes a filter, which all do when it is empty.
func wanted[T ~string](filter, value T) bool { return filter == "" || filter == value }

func noteOn(t identity.Record) string {
	if t.Holder.Quarantined {
		return "quarantined"
	}
	switch t.Origin() {
	case "":
		return ""
	case identity.Created, identity.Kubeconfig, identity.Rotated, identity.Claimed:
		return t.Terms.Reason
	}
	return string(t.Origin())
}

// saveListing writes the whole listing where `juju scp` can fetch it.
func saveListing(u *reactive.Unit, entries []listing.Entry, format listing.Format) (string, error) {
	whole, err := listing.Identities.Render(entries, format)
	if err != nil {
		return "", err
	}
	file := host.UbuntuHome + "/identities." + string(format)
	if _, err := u.Host.WriteFile(file, []byte(ledger.HideTokens(u, whole)), 0o600); err != nil {
		return "", err
	}
	return u.Host.Path(file), nil
}

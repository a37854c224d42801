package inventory

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/hooks/internal/ledger"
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
	Group       string         `json:"group"`
	At          reactive.Text  `json:"at"`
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
	var entries []listing.Entry
	layout, results := listing.Identities, reactive.Results{}
	if p.At != "" {
		layout = listing.PastIdentities
		entries, results, err = pastEntries(u, o, string(p.At), p.Node)
	} else {
		entries, err = presentEntries(u, l, p.Node)
		if quarantined := p.quarantined(l); len(quarantined) > 0 {
			results["quarantined"] = words.List(quarantined, words.InResult)
		}
		if barred := l.Joining.BarredNodes(); len(barred) > 0 {
			results["barred"] = words.List(barred, words.InResult)
		}
	}
	if err != nil {
		return results, err
	}
	entries = slices.DeleteFunc(entries, func(e listing.Entry) bool { return !p.picks(e) })
	if results["control-plane"], err = f.describeServers(u, o); err != nil {
		return nil, err
	}
	hideTokens(u, entries)
	listed, err := layout.Results(u.Host, "identities", entries, format)
	maps.Copy(results, listed)
	return results, err
}

func (p listParams) check(u *reactive.Unit, l *identity.Ledger) error {
	switch {
	case p.Role != "" && !slices.Contains(identity.Roles, p.Role):
		return errors.Errorf("unknown role %q: choose from %s", p.Role, words.List(identity.Roles, words.InError))
	case p.State != "" && !slices.Contains(identity.States, p.State):
		return errors.Errorf("unknown state %q: choose from %s", p.State, words.List(identity.States, words.InError))
	case p.At != "":
		return nil // The holder may have left since.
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

// picks lets a line of the first release through the filter on groups if it could be an administrator's.
func (p listParams) picks(e listing.Entry) bool {
	role := identity.Role(e.Role)
	return wanted(p.Application, e.Application) && wanted(p.Unit, e.Holder) && wanted(p.Role, role) && wanted(p.State, identity.State(e.State)) &&
		(p.Group == "" || slices.Contains(e.Groups, p.Group) || e.User == "" && (role == identity.User || role == identity.Admin))
}

func presentEntries(u *reactive.Unit, l *identity.Ledger, onNode string) ([]listing.Entry, error) {
	lastUsed, err := ledger.LastUses(u)
	if err != nil {
		return nil, err
	}
	now := u.Now()
	var entries []listing.Entry
	for r := range ledger.Records(u, l) {
		if node, _ := r.Holder.Node(); onNode != "" && !strings.EqualFold(node, onNode) {
			continue
		}
		last := lastUsed[r.ID()]
		if !last.IsZero() && last.Before(r.Issued) {
			last = r.Issued // A peer shares only the day.
		}
		entries = append(entries, listing.Entry{
			Holder: r.Holder.Name, Application: r.Holder.Application(), Role: string(r.Role), User: r.User, Groups: r.Groups,
			TokenID: r.ID(), State: string(r.StateAt(now)), Issued: r.Issued, Expires: r.Expires(), LastUsed: last, Note: noteOn(r),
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

// hideTokens does what is done for every result, as the rows may go to a file too.
func hideTokens(u *reactive.Unit, entries []listing.Entry) {
	for i := range entries {
		e := &entries[i]
		e.Groups = slices.Clone(e.Groups)
		texts := []*string{&e.Holder, &e.User, &e.Note}
		for j := range e.Groups {
			texts = append(texts, &e.Groups[j])
		}
		for _, text := range texts {
			*text = ledger.HideTokens(u, *text)
		}
	}
}

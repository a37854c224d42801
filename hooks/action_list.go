package hooks

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/listing"
	"github.com/muster-charm/muster/lib/reactive"
)

// maxListingBytes leaves room under Linux's limit on one argument of action-set.
const maxListingBytes = 100_000

type listParams struct {
	Application string         `json:"application"`
	Unit        string         `json:"unit"`
	Role        identity.Role  `json:"role"`
	State       identity.State `json:"state"`
	Format      string         `json:"format"`
}

var listIdentities = reactive.NewAction("list-identities", func(u *reactive.Unit, p listParams) (reactive.Results, error) {
	format, err := listing.ParseFormat(p.Format)
	if err != nil {
		return nil, err
	}
	o, err := openedLedger.Of(u)
	if err != nil {
		return nil, err
	}
	ledger := o.alive()
	if err := p.check(ledger); err != nil {
		return nil, err
	}
	entries, err := p.entries(u, ledger)
	if err != nil {
		return nil, err
	}
	text, rows, err := listing.Fit(entries, format, maxListingBytes)
	if err != nil {
		return nil, err
	}
	units, err := describeControlPlane(u, o)
	if err != nil {
		return nil, err
	}
	results := reactive.Results{"identities": string(text), "count": strconv.Itoa(len(entries)), "control-plane": units}
	if rows < len(entries) {
		results["truncated"] = "true"
		results["file"], err = saveListing(u, entries, format)
	}
	return results, err
})

func (p listParams) check(ledger *identity.Ledger) error {
	switch {
	case p.Role != "" && !slices.Contains(identity.Roles, p.Role):
		return errors.Errorf("unknown role %q: choose from %s", p.Role, joined(identity.Roles))
	case p.State != "" && !slices.Contains(identity.States, p.State):
		return errors.Errorf("unknown state %q: choose from %s", p.State, joined(identity.States))
	}
	for _, s := range []identity.Selector{{Unit: p.Unit}, {Application: p.Application}} {
		if s.Single() {
			if _, err := ledger.Select(s); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p listParams) entries(u *reactive.Unit, ledger *identity.Ledger) ([]listing.Entry, error) {
	lastUsed, err := lastUses(u)
	if err != nil {
		return nil, err
	}
	now := u.Now()
	var entries []listing.Entry
	for r := range ledger.Records() {
		state := r.StateAt(now)
		if !wanted(p.Application, r.Holder.Application()) || !wanted(p.Unit, r.Holder.Name) || !wanted(p.Role, r.Role) || !wanted(p.State, state) {
			continue
		}
		last := lastUsed[r.ID()]
		if !last.IsZero() && last.Before(r.Issued) {
			last = r.Issued // A peer shares only the day.
		}
		entries = append(entries, listing.Entry{
			Holder: r.Holder.Name, Application: r.Holder.Application(), Role: string(r.Role), User: r.User, Groups: r.Groups,
			TokenID: r.ID(), State: string(state), Issued: r.Issued, Expires: r.Expires(), LastUsed: last, Note: noteOn(r.Token),
		})
	}
	return entries, nil
}

// wanted reports whether a value passes a filter, which all do when it is empty.
func wanted[T ~string](filter, value T) bool { return filter == "" || filter == value }

func joined[T ~string](values []T) string {
	names := make([]string, len(values))
	for i, value := range values {
		names[i] = string(value)
	}
	return strings.Join(names, ", ")
}

func noteOn(t identity.Token) string {
	switch t.Origin() {
	case "":
		return ""
	case identity.Created, identity.Kubeconfig:
		return t.Terms.Reason
	}
	return string(t.Origin())
}

// saveListing writes the whole listing where `juju scp` can fetch it.
func saveListing(u *reactive.Unit, entries []listing.Entry, format listing.Format) (string, error) {
	whole, err := listing.Render(entries, format)
	if err != nil {
		return "", err
	}
	file := host.UbuntuHome + "/identities." + string(format)
	if _, err := u.Host.WriteFile(file, whole, 0o600); err != nil {
		return "", err
	}
	return u.Host.Path(file), nil
}

// describeControlPlane shows what each unit serves, and its API server's
// identity lease: a name that survives restarts, and the process that created it.
func describeControlPlane(u *reactive.Unit, o opened) (string, error) {
	reports, err := peerReports.Of(u)
	if err != nil {
		return "", err
	}
	lagging, err := laggingPeers.Of(u)
	if err != nil {
		return "", err
	}
	leases, err := apiServerLeases.Of(u) // The listing is needed most when the API server is down.
	if reactive.Fatal(err) {
		return "", err
	}
	sharers := map[string][]string{}
	for _, unit := range sortedKeys(leases) {
		sharers[leases[unit].Name] = append(sharers[leases[unit].Name], unit)
	}

	var out strings.Builder
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, "UNIT\tGENERATION\tLEASE\tLEASE-HOLDER\tSTATE")
	for _, unit := range o.ledger.ControlPlane() {
		generation := max(reports[unit].Served, reports[unit].Ahead)
		if unit == u.Env.Unit {
			generation = o.before.Generation
		}
		state := "current"
		if slices.Contains(lagging, unit) {
			state = "lagging"
		} else if generation < o.ledger.Generation {
			state = "catching up"
		}
		lease := leases[unit]
		if lease.Name != "" && len(sharers[lease.Name]) > 1 {
			state += "; one host name, so one lease, for " + strings.Join(sharers[lease.Name], " and ")
		}
		_, _ = fmt.Fprintf(table, "%s\t%d\t%s\t%s\t%s\n", unit, generation, cmp.Or(lease.Name, "-"), cmp.Or(lease.Holder, "-"), state)
	}
	err = table.Flush()
	return out.String(), errors.Trace(err)
}

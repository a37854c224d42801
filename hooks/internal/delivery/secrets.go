package delivery

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/hooks/internal/ledger"
	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/relation/kubecontrol"
	"github.com/muster-charm/muster/lib/sets"
)

// secretsPerHook keeps a hook short when thousands of units need a secret at
// once. The ledger has changed, so a peer hook follows and takes the next batch.
const secretsPerHook = 250

// secretsLeft says that this hook has left secrets to the next.
var secretsLeft reactive.Result[bool]

// filler is one hook's work on the Juju secrets that carry units' tokens.
type filler struct {
	u     *reactive.Unit
	draft *ledger.Draft
	// taken are the labels in use.
	taken  map[string]bool
	grants *grants
	filled int
}

// fillSecrets keeps one Juju secret for each unit that takes its tokens that
// way. The ledger notes what each holds, so a settled secret costs no call.
func fillSecrets(u *reactive.Unit, d *ledger.Draft) error {
	secretsLeft.Set(u, false)
	last := cmp.Or(d.Last, &identity.Ledger{})
	g, err := resumeGrants(u, d, last.Generation)
	if err != nil {
		return err
	}
	earlier := secretLabels(last)
	f := filler{u: u, draft: d, taken: secretLabels(d.Ledger), grants: g}
	maps.Copy(f.taken, earlier)
	if d.Restored {
		restored, err := strayLabels(u, d.Ledger)
		if err != nil {
			return err
		}
		maps.Copy(earlier, restored)
	}
	for _, h := range d.Holders {
		if !d.WantsSecret(h) {
			d.Deliver(h, identity.Secret{})
		} else if err := f.fill(h); reactive.Fatal(err) {
			return err
		} else if err != nil {
			u.Report(errors.Annotate(err, "cannot send tokens in a Juju secret"))
		}
	}
	g.finish()

	// A commit that fails at a grant has made the secret already.
	for _, label := range g.uncommitted {
		earlier[label] = true
	}
	kept := secretLabels(d.Ledger)
	for _, name := range sets.Sorted(earlier) {
		if !kept[name] {
			if err := removeSecret(u, name); err != nil {
				return err
			}
		}
	}
	return nil
}

func secretLabels(l *identity.Ledger) map[string]bool {
	labels := map[string]bool{}
	for _, h := range l.Holders {
		if h.Secret.Label != "" {
			labels[h.Secret.Label] = true
		}
	}
	return labels
}

// strayLabels finds the units' secrets that the ledger does not name. A restore
// of Juju's data brings back removed ones, and a worker that still has its own
// label on one cannot read its successor.
func strayLabels(u *reactive.Unit, l *identity.Ledger) (map[string]bool, error) {
	ids, err := u.Juju.SecretIDs()
	if err != nil {
		return nil, err
	}
	named := map[string]bool{}
	for _, h := range l.Holders {
		named[hooktool.SecretID(h.Secret.URI)] = true
	}
	labels := map[string]bool{}
	for _, id := range slices.DeleteFunc(ids, func(id string) bool { return named[id] }) {
		label, err := u.Juju.SecretLabel(id)
		if err != nil {
			return nil, err
		}
		if strings.Contains(label, kubecontrol.SecretLabel("")) {
			labels[label] = true
		}
	}
	return labels, nil
}

func (f *filler) fill(h *identity.Holder) error {
	u := f.u
	credentials, ready := h.Credentials()
	if !ready || h.Secret.Content == credentials.Revision {
		return nil
	}
	if f.filled == secretsPerHook {
		secretsLeft.Set(u, true)
		return nil
	}
	id := hooktool.RelationID{Endpoint: kubecontrol.Endpoint, N: h.Relation}
	ids, err := model.Relations(u, kubecontrol.Endpoint)
	if err != nil || !slices.Contains(ids, id) {
		return err
	}
	needsGrant := h.Secret.Content == ""
	if needsGrant && !f.grants.allow(id, h) {
		return nil
	}

	secret := identity.Secret{Label: h.Secret.Label, Content: credentials.Revision}
	if secret.Label == "" {
		// The stock charm's label, unless a unit on another relation has the same user.
		if secret.Label = kubecontrol.SecretLabel(h.Assigned); f.taken[secret.Label] {
			secret.Label = fmt.Sprintf("%s-%d-%s", secret.Label, h.Relation, h.Name)
		}
		f.taken[secret.Label] = true
	}
	// Juju forgets what a hook has set in a secret once it removes a revision of
	// it. The ledger has changed, so a peer hook follows and delivers.
	if u.Env.Hook == "secret-remove" && u.Env.SecretLabel == secret.Label {
		return nil
	}
	if secret.URI, err = u.Juju.PutSecret(secret.Label, kubecontrol.SecretContent(credsEntry(h, credentials))); err != nil {
		return err
	}
	if hooktool.SecretID(secret.URI) == hooktool.SecretID(h.Secret.URI) {
		secret.URI = h.Secret.URI
	} else {
		needsGrant = true
	}
	if needsGrant {
		if err := f.grants.grant(id, h, secret); err != nil {
			return err
		}
	}
	f.filled++
	f.draft.Deliver(h, secret)
	return nil
}

// removeSecret looks first, as older versions of Juju fail to remove one twice.
func removeSecret(u *reactive.Unit, label string) error {
	info, err := u.Juju.SecretInfo(label)
	if errors.Is(err, errors.NotFound) {
		return nil
	} else if err != nil {
		return err
	}
	return u.Juju.RemoveSecret(info.ID)
}

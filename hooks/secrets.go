package hooks

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/relation/kubecontrol"
)

// delivery is one hook's work on the Juju secrets that carry units' tokens.
type delivery struct {
	u *reactive.Unit
	l *leading
	// taken are the labels in use.
	taken   map[string]bool
	failed  grants
	granted *grants
}

// deliverSecrets keeps one Juju secret for each unit that takes its tokens that
// way. The ledger notes what each holds, so a settled secret costs no call.
func deliverSecrets(u *reactive.Unit, l *leading) error {
	last := cmp.Or(l.last, &identity.Ledger{})
	earlier := secretLabels(last)
	d := delivery{
		u: u, l: l, taken: secretLabels(l.Ledger),
		failed: failedGrants(u, last.Generation),
	}
	d.granted, _ = newGrants.Of(u)
	d.granted.Generation = last.Generation
	maps.Copy(d.taken, earlier)
	if l.rolledBack {
		restored, err := strayLabels(u, l.Ledger)
		if err != nil {
			return err
		}
		maps.Copy(earlier, restored)
	}
	for _, h := range l.Holders {
		if !l.WantsSecret(h) {
			l.Deliver(h, identity.Secret{})
		} else if err := d.deliver(h); reactive.Fatal(err) {
			return err
		} else if err != nil {
			u.Report(errors.Annotate(err, "cannot send tokens in a Juju secret"))
		}
	}
	// A commit that fails at a grant has made the secret already.
	maps.Copy(earlier, setOf(d.failed.Labels))
	kept := secretLabels(l.Ledger)
	for _, label := range sortedKeys(earlier) {
		if !kept[label] {
			if err := removeSecret(u, label); err != nil {
				return err
			}
		}
	}
	return nil
}

func secretLabels(ledger *identity.Ledger) map[string]bool {
	labels := map[string]bool{}
	for _, h := range ledger.Holders {
		if h.Secret.Label != "" {
			labels[h.Secret.Label] = true
		}
	}
	return labels
}

// strayLabels finds the units' secrets that the ledger does not name. A restore
// of Juju's data brings back removed ones, and a worker that still has its own
// label on one cannot read its successor.
func strayLabels(u *reactive.Unit, ledger *identity.Ledger) (map[string]bool, error) {
	ids, err := u.Juju.SecretIDs()
	if err != nil {
		return nil, err
	}
	named := map[string]bool{}
	for _, h := range ledger.Holders {
		named[secretID(h.Secret.URI)] = true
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

func (d *delivery) deliver(h *identity.Holder) error {
	u := d.u
	credentials, ready := h.Credentials()
	if !ready || h.Secret.Content == credentials.Revision {
		return nil
	}
	id := hooktool.RelationID{Endpoint: kubecontrol.Endpoint, N: h.Relation}
	ids, err := relationsOf(u, identity.Requirer)
	if err != nil || !slices.Contains(ids, id) {
		return err
	}
	needsGrant := h.Secret.Content == ""
	if needsGrant && !mayGrant(u, d.failed, id, h) {
		return nil
	}

	secret := identity.Secret{Label: h.Secret.Label, Content: credentials.Revision}
	if secret.Label == "" {
		// The stock charm's label, unless a unit on another relation has the same user.
		if secret.Label = kubecontrol.SecretLabel(h.Granted); d.taken[secret.Label] {
			secret.Label = fmt.Sprintf("%s-%d-%s", secret.Label, h.Relation, h.Name)
		}
		d.taken[secret.Label] = true
	}
	// Juju forgets what a hook has set in a secret once it removes a revision of
	// it. The ledger has changed, so a peer hook follows and delivers.
	if u.Env.Hook == "secret-remove" && u.Env.SecretLabel == secret.Label {
		return nil
	}
	if secret.URI, err = putSecret(u, secret.Label, kubecontrol.SecretContent(credsEntry(h, credentials))); err != nil {
		return err
	}
	if secretID(secret.URI) == secretID(h.Secret.URI) {
		secret.URI = h.Secret.URI
	} else {
		needsGrant = true
	}
	if needsGrant {
		if err := u.Juju.GrantSecret(secret.URI, id, grantee(h)); err != nil {
			return err
		}
		d.granted.Labels = append(d.granted.Labels, secret.Label)
	}
	d.l.Deliver(h, secret)
	return nil
}

// putSecret sets the content of the secret with a label, which it makes if need
// be. Juju commits secrets before databags, so one can exist that no ledger names.
func putSecret(u *reactive.Unit, label string, content hooktool.Bag) (uri string, err error) {
	info, err := u.Juju.SecretInfo(label)
	if errors.Is(err, errors.NotFound) {
		return u.Juju.AddSecret(label, content)
	} else if err != nil {
		return "", err
	}
	// A unit in another model needs the long form.
	return "secret://" + u.Env.ModelUUID + "/" + secretID(info.ID), u.Juju.SetSecret(info.ID, content)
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

func secretID(uri string) string { return uri[strings.LastIndexAny(uri, ":/")+1:] }

// removedRevisionFile names the revision of a secret that a hook last tried to remove.
const removedRevisionFile = host.StateDir + "/removed-revision"

// removeOldSecretRevision answers Juju's word that nobody reads a revision any more.
var removeOldSecretRevision = reactive.Handler{
	Name: "remove-old-secret-revision",
	When: []reactive.Condition{isLeader},
	Run: func(u *reactive.Unit) error {
		if u.Env.Hook != "secret-remove" || u.Env.SecretLabel == "" {
			return nil
		}
		// Removing a revision of a secret that is gone would fail the commit.
		newest, err := u.Juju.SecretInfo(u.Env.SecretLabel)
		if errors.Is(err, errors.NotFound) {
			return nil
		} else if err != nil {
			return err
		}
		// Before 3.6.11, Juju also removes each revision whose number starts with
		// this one's: 1 takes 10 to 19 with it.
		if newest.Revision >= 10*u.Env.SecretRevision {
			return nil
		}
		// Juju can send the hook twice, and before 3.6.11 a second removal fails the
		// commit. No tool shows that it will, so a retry has to do without it.
		revision := fmt.Appendf(nil, "%s/%d", secretID(u.Env.SecretID), u.Env.SecretRevision)
		if first, err := u.Host.WriteFile(removedRevisionFile, revision, 0o600); !first {
			return err
		}
		return u.Juju.RemoveSecretRevision(u.Env.SecretID, u.Env.SecretRevision)
	},
}

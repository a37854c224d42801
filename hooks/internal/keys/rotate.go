package keys

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/hooks/internal/ledger"
	"github.com/muster-charm/muster/lib/keyring"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/words"
)

const everyKey = "all"

type rotateParams struct {
	Key    string `json:"key"`
	Now    bool   `json:"now"`
	Reason string `json:"reason"`
	DryRun bool   `json:"dry-run"`
}

func (f Feature) rotateKeys(u *reactive.Unit, p rotateParams) (reactive.Results, error) {
	purposes, err := choose(p.Key)
	if err := cmp.Or(err, ledger.CheckReason(p.Reason)); err != nil {
		return nil, err
	}
	d, err := ledger.Edit(u)
	if err != nil {
		return nil, err
	}
	if err := mayRotate(u, d, p.Now); err != nil {
		return nil, errors.Annotate(err, "cannot rotate keys")
	}
	ring := d.Keys
	note := fmt.Sprintf("Once list-keys shows nothing waiting, back up %s again: an older copy lacks the new keys.", ledger.OwnCopy.Path)
	if slices.Equal(purposes, []keyring.Name{keyring.ServiceAccount}) && ring.FrontProxyIsDerived() {
		purposes = append(purposes, keyring.FrontProxy)
		note = "The front-proxy key goes too, as an earlier release derived it from this one. " + note
	}
	var begun []keyring.Name
	var affected []string
	for _, purpose := range purposes {
		switch err := f.check(u, purpose, ring); {
		case err == nil:
			d.SetKeys(purpose, ring[purpose].Begin(p.Now, p.Reason))
			begun, affected = append(begun, purpose), append(affected, f.affected(u, purpose, p.Now)...)
		case p.Key != everyKey || reactive.Fatal(err):
			return nil, errors.Annotatef(err, "cannot rotate the %s key", purpose)
		default:
			note = fmt.Sprintf("The %s key is NOT rotated: %v. %s", purpose, err, note)
		}
	}
	if len(d.ControlPlane()) == 1 && !slices.Equal(begun, []keyring.Name{keyring.Ledger}) {
		affected = append(affected, "With one control-plane unit, the API is down for each restart of its server.")
	}
	results := reactive.Results{
		"keys":     words.List(begun, words.InResult),
		"affected": cmp.Or(strings.Join(affected, "\n"), "Nothing stops working."),
		"note":     note,
	}
	if p.DryRun {
		return results, nil
	}
	return results, ledger.Commit(u)
}

// choose does not repeat a wrong name, in case it is a secret.
func choose(key string) ([]keyring.Name, error) {
	switch name := keyring.Name(strings.ToLower(strings.TrimSpace(key))); {
	case name == everyKey:
		return keyring.Names(), nil
	case slices.Contains(keyring.Names(), name):
		return []keyring.Name{name}, nil
	}
	return nil, errors.Errorf("cannot rotate an unknown key: give key=<name>, one of %s or %s", words.List(keyring.Names(), words.InError), everyKey)
}

// mayRotate says what a new rotation has to wait for.
func mayRotate(u *reactive.Unit, d *ledger.Draft, urgent bool) error {
	lagging, err := ledger.Lagging(u)
	switch {
	case err != nil:
		return err
	case d.Takeover.Leaving != 0:
		return errors.New("the cluster is ready for the stock charm; run prepare-rollback cancel=true first")
	case d.Takeover.Open():
		return errors.New("waiting for the takeover to end on every unit")
	case !d.HasKeyring():
		return errors.New("waiting for every control-plane unit to run this revision of the charm")
	case len(lagging) > 0:
		return errors.Errorf("waiting for %s, which lags; start its Juju agent, or remove the unit", words.List(lagging, words.InError))
	case d.Restored || d.LacksKeys():
		return errors.New("waiting for the units to agree on the keys, after a restore; try again in a minute")
	}
	all, err := waits(u)
	for _, w := range all {
		// The day that a routine rotation leaves to pods must not hold up an emergency.
		r := d.Keys[w.Purpose].Rotation
		switch yields := !r.Urgent && r.Step == keyring.Promote; {
		case !yields:
			return errors.Errorf("another rotation is under way: %s", w)
		case !urgent && err == nil:
			err = errors.Errorf("another rotation is under way: %s; only now=true need not wait for that", w)
		}
	}
	return err
}

func (f Feature) check(u *reactive.Unit, purpose keyring.Name, ring keyring.Ring) error {
	if _, has := ring[purpose]; !has {
		return errors.Errorf("waiting for %s to make the first", leadersNextHook)
	}
	for _, user := range f.usersOf(purpose) {
		if user.Check == nil {
			continue
		}
		if err := user.Check(u); err != nil {
			return err
		}
	}
	return nil
}

func (f Feature) affected(u *reactive.Unit, purpose keyring.Name, urgent bool) (lines []string) {
	for _, user := range f.usersOf(purpose) {
		if user.Affected == nil {
			continue
		}
		if text := user.Affected(u, urgent); text != "" {
			lines = append(lines, string(purpose)+": "+text)
		}
	}
	return lines
}

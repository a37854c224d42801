package keys

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/hooks/internal/ledger"
	"github.com/muster-charm/muster/hooks/internal/model"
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
	notes := []string{backupAdvice(purposes)}
	if p.Now && len(purposes) == 1 {
		notes = append(notes, "If a unit's disk or that file was copied, only key=all makes the copy worthless.")
	}
	if slices.Equal(purposes, []keyring.Name{keyring.ServiceAccount}) && d.Keys.FrontProxyIsDerived() {
		purposes = append(purposes, keyring.FrontProxy)
		notes = append(notes, "The front-proxy key goes too, as an earlier release derived it from this one.")
	}
	if slices.ContainsFunc(purposes, func(purpose keyring.Name) bool { return len(d.Keys[purpose].Keys) == 0 }) {
		return nil, errors.Errorf("cannot rotate keys: waiting for %s to make the first", leadersNextHook)
	}
	var affected []string
	for _, purpose := range purposes {
		d.SetKeys(purpose, d.Keys[purpose].Begin(p.Now, p.Reason))
		affected = append(affected, f.affected(u, purpose, p.Now)...)
	}
	if len(d.ControlPlane()) == 1 && !slices.Equal(purposes, []keyring.Name{keyring.Ledger}) {
		affected = append(affected, "With one control-plane unit, the API is down for each restart of its server.")
	}
	results := reactive.Results{
		"keys":     words.List(purposes, words.InResult),
		"affected": cmp.Or(strings.Join(affected, "\n"), "Nothing stops working."),
		"note":     strings.Join(notes, " "),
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

// backupAdvice does not let the day's wait of another key put off a copy that etcd's backups need.
func backupAdvice(purposes []keyring.Name) string {
	when := "once list-keys shows nothing waiting"
	if len(purposes) > 1 {
		when = "as soon as list-keys shows a new encryption key, and once more when nothing waits"
	}
	return fmt.Sprintf("Take a new copy of %s %s: an older one lacks the new keys.", ledger.OwnCopy.Path, when)
}

// operatorsOwn names those of some flags with which the operator has given the API server other keys.
func operatorsOwn(u *reactive.Unit, flags ...string) string {
	o, _ := model.Options(u) // Without them no server runs.
	flags = slices.DeleteFunc(flags, func(flag string) bool { return len(o.APIServerArgs[flag]) == 0 })
	if len(flags) == 0 {
		return ""
	}
	return fmt.Sprintf(" What api-extra-args names in %s is NOT replaced, and stays trusted: replace it yourself.", strings.Join(flags, " and "))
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

package encryption

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/hooks/internal/ledger"
	"github.com/muster-charm/muster/lib/component"
	"github.com/muster-charm/muster/lib/encryption"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/keyring"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/service"
)

// setup is a configuration, and how the API server comes by it.
type setup struct {
	encryption.Config
	// path is as the server's flag has it, and empty for no flag.
	path      string
	operators bool
	files     []service.File
}

// Fit returns an API server's Spec with the keys that the Secrets need now,
// however old the Spec is. With an error, the server must not be started on it.
func (f Feature) Fit(u *reactive.Unit, spec service.Spec) (service.Spec, error) {
	s, err := f.setUp(u, spec.Extra)
	if err != nil {
		return spec, err
	}
	spec.Flags = maps.Clone(spec.Flags)
	if spec.Flags[component.EncryptionFlag] = s.path; s.path == "" {
		delete(spec.Flags, component.EncryptionFlag)
	}
	spec.Reads = slices.DeleteFunc(slices.Clone(spec.Reads), func(path string) bool { return path == host.EncryptionConfig })

	begun := start{Holding: s.Holding(), Path: s.path, Digest: s.Digest()}
	begun.Operators, begun.Composed = s.operators, isComposed(u.Host, s.path)
	record, err := json.Marshal(begun)
	// The record names the file from which a later hook may need a key. So that is written first, and others are removed last.
	spec.Unsaved = append(s.files, service.Private(startRecord.Path, record))
	outside, _ := f.Outside(u) // setUp has seen its error.
	for _, path := range []string{host.EncryptionKeys, host.EncryptionOutline, outside.Path} {
		if path != "" && !slices.ContainsFunc(s.files, func(file service.File) bool { return file.Path == path }) {
			spec.Unsaved = append(spec.Unsaved, service.File{Path: path})
		}
	}
	return spec, errors.Trace(err)
}

func (f Feature) setUp(u *reactive.Unit, extra service.Extra) (setup, error) {
	unit, err := f.observe(u)
	if err != nil {
		return setup{}, err
	}
	if paths := extra[component.EncryptionFlag]; len(paths) > 0 {
		s, err := operatorsSetup(unit, paths[len(paths)-1])
		if err != nil {
			err = reactive.Blocked("cannot use option api-extra-args: %v", err)
		}
		return s, err
	}
	stock := u.Host.Path(host.EncryptionConfig)
	if unit.Inherited, err = readConfig(stock); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return setup{}, reactive.Blocked("cannot configure the API server: %v: restore it, or copy it from another unit", err)
	}
	if !unit.Inherited.Plain() {
		s, err := operatorsSetup(unit, stock)
		if err != nil {
			err = reactive.Blocked("cannot configure the API server: %v", err)
		}
		return s, err
	}
	c, err := unit.Configure()
	path := host.EncryptionKeys
	switch {
	case err != nil:
		return setup{}, explain(u, unit, err)
	case c.Text == nil:
		return setup{}, nil
	case c.Digest() == unit.Inherited.Digest():
		return setup{Config: c, path: stock}, nil
	}
	var files []service.File
	if unit.Outside.Path != "" && slices.ContainsFunc(c.Holding().Reads, encryption.Ref.IsOutside) {
		path, files = unit.Outside.Path, []service.File{service.Private(host.EncryptionOutline, c.Outline())}
	}
	return setup{Config: c, path: u.Host.Path(path), files: append(files, service.Private(path, c.Text))}, nil
}

func (f Feature) observe(u *reactive.Unit) (encryption.Unit, error) {
	l, err := ledger.Current(u)
	if err != nil {
		return encryption.Unit{}, err
	}
	alone := len(l.ControlPlane()) == 1
	if alone && !l.Encryption.Known() {
		return encryption.Unit{}, errUnplanned // It comes with the next hook, and saves a restart.
	}
	w, err := f.wish(u, l)
	if err != nil {
		return encryption.Unit{}, err
	}
	return reactive.Gather(u, func(g *reactive.Gathering) encryption.Unit {
		last := reactive.Get(g, lastStart)
		unit := encryption.Unit{Plan: l.Encryption, Running: last.Holding, Peers: reactive.Get(g, peerReports), UseRing: w.ring, Outside: w.outside}
		unit.Last, _ = readConfig(last.Path) // Without it, a key may turn out to be missing.
		for _, key := range reactive.Get(g, ledger.Keys)[keyring.Encryption].Trusted() {
			if key.State != keyring.Staged || !alone { // A lone server restarts once for a new key.
				unit.Ring, unit.Rotated = append(unit.Ring, encryption.MusterKey(key)), unit.Rotated || !key.First
			}
		}
		return unit
	})
}

// operatorsSetup takes a file as it is. The empty path is no encryption.
func operatorsSetup(unit encryption.Unit, path string) (setup, error) {
	c, err := readConfig(path)
	if err != nil {
		return setup{}, fmt.Errorf("%w: put a valid file at that full path on every unit", err)
	}
	switch err := unit.Admit(c); {
	case errors.HasType[encryption.MissingKey](err):
		return setup{}, fmt.Errorf("%s=%s will not do, as %w: add that to the file, or have them rewritten without it first", component.EncryptionFlag, path, err)
	case err != nil:
		return setup{}, fmt.Errorf("%s=%s will not do yet, as %w: first list that key after the one in use, on every unit", component.EncryptionFlag, path, err)
	}
	return setup{Config: c, path: path, operators: true}, nil
}

var errUnplanned = reactive.Waiting("waiting for the leader to say which keys the Secrets need")

// explain adds the cure to an error of Unit.Configure.
func explain(u *reactive.Unit, unit encryption.Unit, err error) error {
	lack, lacks := errors.AsType[encryption.MissingKey](err)
	switch {
	case errors.Is(err, encryption.ErrUnplanned):
		return errUnplanned
	case !lacks:
		return err
	case lack.Resource != "secrets":
		return reactive.Blocked("cannot configure the API server: %v: keep your own encryption configuration until it writes %s in clear, and you have rewritten them",
			err, lack.Resource)
	case !unit.Running.Started() && lack.Key != unit.Plan.Goal():
		return reactive.Waiting("waiting to start the API server until Secrets have moved off %s, which this unit lacks", lack.Key.Title())
	}
	u.RunAgain()
	cure := "restore " + host.EncryptionConfig + ", or copy it from another unit"
	if unit.Plan.Vaulted && lack.Key.IsOutside() {
		cure = "put that key in Vault and relate vault-kv, or " + cure
	} else if !unit.Running.Started() && unit.UseRing {
		cure += ", or move to a key that every unit has: juju run " + u.Env.Application() + "/leader rotate-keys key=encryption"
	}
	return reactive.Blocked("cannot configure the API server: %v: %s", err, cure)
}

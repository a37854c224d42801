package juju

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/juju/charm/v12"
	"github.com/juju/errors"
)

// Dispatch is a charm's code. An error stands for a non-zero exit.
type Dispatch func(*Context) error

// Charm is what an application runs.
type Charm struct {
	Meta     *charm.Meta
	Config   *charm.Config
	Actions  *charm.Actions
	Dispatch Dispatch
}

// ReadCharm reads metadata.yaml, config.yaml and actions.yaml from a directory.
func ReadCharm(dir string) (*Charm, error) {
	var c Charm
	read := func(name string, parse func(io.Reader) error) error {
		text, err := os.ReadFile(filepath.Join(dir, name))
		if err == nil {
			err = parse(bytes.NewReader(text))
		}
		return errors.Annotatef(err, "cannot read %s", name)
	}
	if err := read("metadata.yaml", func(r io.Reader) (err error) { c.Meta, err = charm.ReadMeta(r); return err }); err != nil {
		return nil, err
	}
	if err := read("config.yaml", func(r io.Reader) (err error) { c.Config, err = charm.ReadConfig(r); return err }); err != nil {
		return nil, err
	}
	if err := read("actions.yaml", func(r io.Reader) (err error) { c.Actions, err = charm.ReadActionsYaml(c.Meta.Name, r); return err }); err != nil {
		return nil, err
	}
	return &c, nil
}

// MustParseCharm makes a charm with no options or actions from the text of a
// metadata.yaml. It panics if the text is not valid.
func MustParseCharm(metadata string) *Charm {
	meta, err := charm.ReadMeta(strings.NewReader("summary: s\ndescription: d\n" + metadata))
	if err != nil {
		panic(err)
	}
	return &Charm{Meta: meta, Config: charm.NewConfig(), Actions: charm.NewActions()}
}

// With returns a copy of the charm that runs dispatch. To Refresh, each copy
// is a new revision.
func (c *Charm) With(dispatch Dispatch) *Charm {
	revision := *c
	revision.Dispatch = dispatch
	return &revision
}

func (c *Charm) endpoint(name string) (charm.Relation, bool) {
	for _, endpoints := range []map[string]charm.Relation{c.Meta.Provides, c.Meta.Requires, c.Meta.Peers} {
		if endpoint, ok := endpoints[name]; ok {
			return endpoint, true
		}
	}
	return charm.Relation{}, false
}

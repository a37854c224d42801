package juju

import (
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

// ReadCharm reads the YAML files of a charm directory or a packed charm.
func ReadCharm(path string) (*Charm, error) {
	read, err := charm.ReadCharm(path)
	if err != nil {
		return nil, errors.Annotatef(err, "cannot read the charm at %s", path)
	}
	return &Charm{Meta: read.Meta(), Config: read.Config(), Actions: read.Actions()}, nil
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

package juju

import (
	"maps"

	"github.com/juju/errors"
)

// held is what a hook has asked for, which the agent keeps until it exits 0.
type held struct {
	// removals holds revisions by secret id.
	removals map[string][]int
	creates  []*secret
	// created indexes creates by id, and by "label " and the label.
	created map[string]*secret
	updates map[string]*secretUpdate
	grants  []grantChange
	revokes []grantChange

	bags  map[bagID]Bag
	ports map[string]bool
	state Bag
}

// commit is not atomic: secrets go first, step by step, and stay changed when a
// later step fails. Databags, state and ports follow together.
func (c *Context) commit() error {
	if err := c.commitSecrets(); err != nil {
		return err
	}
	if c.faults.failCommit {
		c.Record.Disturbed = true
		return errors.New("connection is shut down")
	}
	u := c.Unit
	for id, update := range c.held.bags {
		stored := id.view.relation.UnitBag(u)
		if id.owner != u.Name {
			if !u.IsLeader() {
				return errors.Errorf("%q is not leader of %q", u.Name, u.Application.Name)
			}
			stored = id.view.local.appBag.bag
		}
		if err := checkSize(stored, update); err != nil {
			return err
		}
	}
	for _, v := range u.views {
		if update, ok := c.held.bags[bagID{v, u.Name}]; ok {
			v.relation.SetUnitBag(u, update)
		}
		if update, ok := c.held.bags[bagID{v, u.Application.Name}]; ok {
			v.relation.SetAppBag(u.Application, update)
		}
	}
	u.state = merged(u.state, c.held.state)
	if len(c.held.ports) > 0 {
		u.ports = put(u.ports, c.held.ports)
		maps.DeleteFunc(u.ports, func(_ string, open bool) bool { return !open })
	}
	return nil
}

func (c *Context) commitSecrets() error {
	m := c.Unit.model
	for _, id := range sortedKeys(c.held.removals) {
		s, err := c.managedAtCommit(id)
		if err != nil {
			return errors.Annotate(err, "removing secrets")
		}
		for _, revision := range c.held.removals[id] {
			if revision != 0 && s.revisions[revision] == nil && !m.juju4 {
				return errors.NotFoundf("removing secrets: revision %d of secret %q", revision, id)
			}
			m.removeRevision(s, revision)
		}
	}
	for _, s := range c.held.creates {
		if !s.owner.managedBy(c.Unit) {
			return errors.New("creating secrets: permission denied")
		}
		if err := m.addSecret(s); err != nil {
			return errors.Annotate(err, "creating secrets")
		}
	}
	for _, id := range sortedKeys(c.held.updates) {
		s, err := c.managedAtCommit(id)
		if err == nil {
			err = m.updateSecret(s, c.held.updates[id], c.Unit)
		}
		if err != nil {
			return errors.Annotate(err, "updating secrets")
		}
	}
	for _, change := range c.held.grants {
		s, err := c.managedAtCommit(change.id)
		if err == nil {
			err = s.grant(change.grant)
		}
		if err != nil {
			return errors.Annotate(err, "granting secrets access")
		}
	}
	for _, change := range c.held.revokes {
		s, err := c.managedAtCommit(change.id)
		if err != nil {
			return errors.Annotate(err, "revoking secrets access")
		}
		delete(s.grants, change.grant)
	}
	return nil
}

func (c *Context) managedAtCommit(id string) (*secret, error) {
	s := c.Unit.model.secrets[id]
	if s == nil {
		return nil, errors.NotFoundf("secret %q", id)
	}
	if !s.owner.managedBy(c.Unit) {
		return nil, errors.New("permission denied")
	}
	return s, nil
}

// put copies entries into m, which may be nil.
func put[M ~map[K]V, K comparable, V any](m, entries M) M {
	if m == nil {
		m = M{}
	}
	maps.Copy(m, entries)
	return m
}

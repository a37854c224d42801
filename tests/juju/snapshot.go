package juju

import (
	"maps"

	"github.com/juju/charm/v12"
)

// Snapshot is a backup of the controller's data: databags, secrets, options,
// units' state and leader settings. It does not hold which units and relations exist.
type Snapshot struct {
	bags           map[*versioned]Bag
	config         map[*Application]charm.Settings
	leaderSettings map[*Application]Bag
	state          map[*Unit]Bag
	secrets        map[string]*secret
	labels         map[labelKey]string
}

// Snapshot takes a backup.
func (m *Model) Snapshot() *Snapshot {
	s := &Snapshot{
		bags:           map[*versioned]Bag{},
		config:         map[*Application]charm.Settings{},
		leaderSettings: map[*Application]Bag{},
		state:          map[*Unit]Bag{},
		secrets:        cloneSecrets(m.secrets),
		labels:         maps.Clone(m.labels),
	}
	m.eachBag(func(stored *versioned) { s.bags[stored] = stored.bag })
	for _, a := range m.apps {
		s.config[a], s.leaderSettings[a] = a.config, a.leaderSettings.bag
		for _, u := range a.Units() {
			s.state[u] = u.state
		}
	}
	return s
}

// Restore puts a backup's data back, and units get the hooks for whatever now
// differs. A databag made since is kept, and a secret made since is lost.
func (m *Model) Restore(s *Snapshot) {
	m.eachBag(func(stored *versioned) {
		if bag, ok := s.bags[stored]; ok {
			stored.replace(bag)
		}
	})
	for u, state := range s.state {
		u.state = state
	}
	m.secrets, m.labels = cloneSecrets(s.secrets), maps.Clone(s.labels)
	for _, a := range sortedValues(m.apps) {
		if config, ok := s.config[a]; ok {
			a.replaceConfig(config)
			a.leaderSettings.replace(s.leaderSettings[a])
		}
	}
	for _, r := range m.relations {
		r.reconsiderAll()
	}
}

func (m *Model) eachBag(visit func(*versioned)) {
	for _, r := range m.relations {
		for _, e := range r.distinctEnds() {
			visit(&e.appBag)
			for _, stored := range e.unitBags {
				visit(stored)
			}
		}
	}
}

func cloneSecrets(secrets map[string]*secret) map[string]*secret {
	clones := make(map[string]*secret, len(secrets))
	for id, s := range secrets {
		clones[id] = s.clone()
	}
	return clones
}

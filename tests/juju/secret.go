package juju

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/juju/errors"
)

// owner is an application or, when unit is set, one unit.
type owner struct {
	app  *Application
	unit *Unit
}

func (o owner) includes(u *Unit) bool { return o.unit == u || o.unit == nil && o.app == u.Application }

func (o owner) managedBy(u *Unit) bool { return o.includes(u) && (o.unit == u || u.IsLeader()) }

// labelKey finds a secret by its owner's label, or by a reading unit's own.
type labelKey struct {
	holder owner
	label  string
}

type revisionID struct {
	id       string
	revision int
}

// grant admits a unit, by the name that the owner sees, or a whole application.
type grant struct {
	relation *Relation
	unit     string
}

type grantChange struct {
	id    string
	grant grant
}

type secretUpdate struct {
	content Bag
	label   string
	// track is set when the hook read the new content with --refresh.
	track bool
}

// reader is what the controller knows of a unit that has read a secret.
type reader struct {
	label          string
	tracks, toldOf int
}

type secret struct {
	id, label string
	owner     owner
	latest    int
	revisions map[int]Bag
	grants    map[grant]bool
	readers   map[*Unit]reader
	// reported holds the revisions for which secret-remove is due or has run.
	reported map[int]bool
}

// Secret is a secret as the controller holds it.
type Secret struct {
	URI, Label, Owner string
	// Revisions lists those that exist, and Content is the newest's.
	Revisions []int
	Content   Bag
	// Grantees holds the units and applications that were granted access.
	Grantees []string
}

// Secrets returns every secret of the model, ordered by URI.
func (m *Model) Secrets() []Secret {
	var secrets []Secret
	for _, s := range sortedValues(m.secrets) {
		shown := Secret{URI: m.uri(s.id), Label: s.label, Owner: s.owner.app.Name, Revisions: sortedKeys(s.revisions), Content: maps.Clone(s.revisions[s.latest])}
		if s.owner.unit != nil {
			shown.Owner = s.owner.unit.Name
		}
		for g := range s.grants {
			switch {
			case g.relation.dropped:
			case g.unit == "":
				shown.Grantees = append(shown.Grantees, g.relation.otherEnd(s.owner.app).alias)
			default:
				shown.Grantees = append(shown.Grantees, g.unit)
			}
		}
		slices.Sort(shown.Grantees)
		secrets = append(secrets, shown)
	}
	return secrets
}

// RemoveSecret removes a secret behind its owner's back.
func (m *Model) RemoveSecret(uri string) {
	m.t.Helper()
	id, _ := secretID(uri)
	if m.secrets[id] == nil {
		m.t.Fatalf("secret %q not found", uri)
	}
	m.removeSecret(m.secrets[id])
}

func (m *Model) uri(id string) string { return "secret://" + m.UUID + "/" + id }

func (m *Model) addSecret(s *secret) error {
	if err := m.bindLabel(s.owner, s.label, s.id); err != nil {
		return err
	}
	m.secrets[s.id] = s
	return nil
}

func (m *Model) bindLabel(holder owner, label, id string) error {
	if label == "" {
		return nil
	}
	key := labelKey{holder, label}
	if taken := m.labels[key]; taken != id && m.secrets[taken] != nil {
		return errors.Errorf("secret with label %q already exists", label)
	}
	m.labels[key] = id
	return nil
}

func (m *Model) updateSecret(s *secret, update *secretUpdate, by *Unit) error {
	if update.label != "" && update.label != s.label {
		if err := m.bindLabel(s.owner, update.label, s.id); err != nil {
			return err
		}
		delete(m.labels, labelKey{s.owner, s.label})
		s.label = update.label
	}
	if update.content == nil || maps.Equal(update.content, s.revisions[s.latest]) {
		return nil
	}
	s.latest++
	s.revisions[s.latest] = update.content
	if update.track {
		// It is told of the revision all the same.
		s.readers[by] = reader{label: s.readers[by].label, tracks: s.latest, toldOf: s.readers[by].toldOf}
	}
	s.tellReaders()
	s.reportObsolete()
	return nil
}

func (m *Model) removeSecret(s *secret) { delete(m.secrets, s.id) }

// removeRevision takes revision 0 to mean all of them. Juju 3.6.8 matches the
// number as a prefix, so that removing revision 1 also removes 10 to 19.
func (m *Model) removeRevision(s *secret, revision int) {
	delete(s.revisions, revision)
	if revision == 0 || len(s.revisions) == 0 {
		m.removeSecret(s)
	} else if !m.juju4 {
		maps.DeleteFunc(s.revisions, func(other int, _ Bag) bool {
			return strings.HasPrefix(strconv.Itoa(other), strconv.Itoa(revision))
		})
	}
}

// forgetUnit removes a unit's own secrets, and its hold on others' revisions.
func (m *Model) forgetUnit(u *Unit) {
	for _, id := range sortedKeys(u.secrets) {
		switch s := m.secrets[id]; {
		case s == nil:
		case s.owner.unit == u:
			m.removeSecret(s)
		default:
			delete(s.readers, u)
			s.reportObsolete()
		}
	}
}

func (s *secret) grant(g grant) error {
	r := g.relation
	switch u := r.model.units[g.unit]; {
	case r.dying:
		return errors.Errorf("cannot grant access to secret in scope of %q which is not alive", r)
	case g.unit == "" && r.crossModel && r.ends[0].app != s.owner.app:
		return errors.NotSupportedf("sharing consumer secrets across a cross model relation")
	case g.unit == "":
	case r.crossModel:
		return errors.NotSupportedf("sharing secrets with a unit across a cross model relation")
	case u == nil:
		return errors.NotFoundf("invalid subject reference: unit %q", g.unit)
	case u.dying:
		return errors.Errorf("cannot grant dying %q access to secret", g.unit)
	}
	if s.grants[grant{relation: g.relation}] {
		return nil
	}
	if g.unit == "" {
		for other := range s.grants {
			if other.relation == g.relation {
				return errors.New("cannot grant to an application after granting to its units")
			}
		}
	}
	s.grants[g] = true
	return nil
}

func (s *secret) readableBy(u *Unit) bool {
	return s.owner.includes(u) || slices.ContainsFunc(u.Application.relations, func(r *Relation) bool {
		return !r.suspended && (s.grants[grant{relation: r}] || s.grants[grant{r, r.NameOf(u)}])
	})
}

// label gives a secret a reader's own label, unless another has it. Removing a
// secret frees the label only in the secret's own model.
func (u *Unit) label(s *secret, label string) bool {
	if slices.ContainsFunc(u.Application.relations, func(r *Relation) bool { return r.crossModel && r.otherEnd(u.Application).app == s.owner.app }) {
		if cmp.Or(u.farLabels[label], s.id) != s.id {
			return false
		}
		u.farLabels = put(u.farLabels, map[string]string{label: s.id})
	}
	return u.model.bindLabel(owner{u.Application, u}, label, s.id) == nil
}

// track pins u to the newest revision.
func (s *secret) track(u *Unit) {
	s.readers[u] = reader{label: s.readers[u].label, tracks: s.latest, toldOf: s.latest}
	u.noteSecret(s.id)
	s.reportObsolete()
}

func (u *Unit) noteSecret(id string) { u.secrets = put(u.secrets, map[string]bool{id: true}) }

func (s *secret) tellReaders() {
	byName := func(a, b *Unit) int { return cmp.Compare(a.Name, b.Name) }
	for _, u := range slices.SortedFunc(maps.Keys(s.readers), byName) {
		u.changedSecrets = append(u.changedSecrets, s.id)
		u.wake()
	}
}

// reportObsolete makes secret-remove due for each old revision that nobody tracks.
func (s *secret) reportObsolete() {
	if len(s.revisions) == 1 {
		return
	}
	tracked := map[int]bool{s.latest: true}
	for _, r := range s.readers {
		tracked[r.tracks] = true
	}
	for _, revision := range sortedKeys(s.revisions) {
		if tracked[revision] || s.reported[revision] {
			continue
		}
		s.reported[revision] = true
		queue, manager := &s.owner.app.obsolete, s.owner.app.leader
		if s.owner.unit != nil {
			queue, manager = &s.owner.unit.obsolete, s.owner.unit
		}
		*queue = append(*queue, revisionID{s.id, revision})
		if manager != nil {
			manager.wake()
		}
	}
}

func (u *Unit) nextSecretHook() *event {
	m := u.model
	for ; len(u.changedSecrets) > 0; u.changedSecrets = u.changedSecrets[1:] {
		s := m.secrets[u.changedSecrets[0]]
		if s == nil {
			continue
		}
		if seen, ok := s.readers[u]; ok && seen.toldOf < s.latest && s.readableBy(u) {
			latest := s.latest
			return &event{hook: "secret-changed", secretURI: m.uri(s.id), secretLabel: s.labelFor(u), done: func() {
				r := s.readers[u]
				r.toldOf = max(r.toldOf, latest)
				s.readers[u] = r
			}}
		}
	}
	if e := m.nextObsolete(&u.obsolete); e != nil || !u.IsLeader() {
		return e
	}
	return m.nextObsolete(&u.Application.obsolete)
}

func (m *Model) nextObsolete(queue *[]revisionID) *event {
	for ; len(*queue) > 0; *queue = (*queue)[1:] {
		first := (*queue)[0]
		if s := m.secrets[first.id]; s != nil && s.revisions[first.revision] != nil {
			return &event{hook: "secret-remove", secretURI: m.uri(s.id), secretLabel: s.label, secretRevision: first.revision, done: func() {
				if len(*queue) > 0 && (*queue)[0] == first {
					*queue = (*queue)[1:]
				}
			}}
		}
	}
	return nil
}

func (s *secret) labelFor(u *Unit) string {
	if s.owner.includes(u) {
		return s.label
	}
	return s.readers[u].label
}

func (s *secret) clone() *secret {
	c := *s
	c.revisions, c.grants, c.readers, c.reported = maps.Clone(s.revisions), maps.Clone(s.grants), maps.Clone(s.readers), maps.Clone(s.reported)
	return &c
}

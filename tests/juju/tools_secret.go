package juju

import (
	"cmp"
	"encoding/base64"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/juju/errors"
)

var (
	secretKey = regexp.MustCompile(`^[a-z](-?[a-z0-9]){2,}$`)
	secretURI = regexp.MustCompile(`^(secret:(//[0-9a-f-]{36}/)?)?[0-9a-v]{20}$`)
)

func secretID(uri string) (string, error) {
	if !secretURI.MatchString(uri) {
		return "", usage("secret URI %q not valid", uri)
	}
	return uri[len(uri)-20:], nil
}

// readContent applies the size limits to the base64 form, the stricter reading.
func (c *Context) readContent(args []string) (Bag, error) {
	given, err := pairs(args)
	if err != nil || len(given) == 0 {
		return nil, err
	}
	maxValue, maxTotal := 8<<10, 64<<10
	if c.Unit.model.juju4 {
		maxValue, maxTotal = 1_000_000, 1_000_000
	}
	content, total := Bag{}, 0
	for key, value := range given {
		key, fromFile := strings.CutSuffix(key, "#file")
		if !secretKey.MatchString(key) {
			return nil, usage("key %q not valid", key)
		}
		if fromFile {
			// The agent opens the file, from a directory of its own.
			data, err := os.ReadFile(filepath.Join("/", value))
			if err != nil {
				return nil, usage("failed to read secret content: %v", err)
			}
			value = string(data)
		}
		size := base64.StdEncoding.EncodedLen(len(value))
		if size > maxValue {
			return nil, usage("secret content for key %q too large: %d bytes", key, size)
		}
		content[key], total = value, total+size
	}
	if total > maxTotal {
		return nil, usage("secret content too large: %d bytes", total)
	}
	return content, nil
}

func secretAdd(c *Context, in *invocation) (any, error) {
	content, err := c.readContent(in.args)
	if err != nil {
		return nil, err
	}
	if content == nil {
		return nil, usage("missing secret value or filename")
	}
	m := c.Unit.model
	s := &secret{
		id: m.randomHex(10), label: in.flags["label"], owner: owner{app: c.Unit.Application},
		latest: 1, revisions: map[int]Bag{1: content},
		grants: map[grant]bool{}, readers: map[*Unit]reader{}, reported: map[int]bool{},
	}
	switch kind := cmp.Or(in.flags["owner"], "application"); {
	case kind == "unit":
		s.owner.unit = c.Unit
		c.Unit.noteSecret(s.id)
	case kind != "application":
		return nil, usage("secret owner %q not valid", kind)
	case !c.isLeader():
		return nil, errNotLeader
	}
	c.held.creates = append(c.held.creates, s)
	c.held.created = put(c.held.created, map[string]*secret{s.id: s, "label " + s.label: s})
	c.noteWrite("secret-add", s.id, sortedKeys(content)...)
	return verbatim(m.uri(s.id) + "\n"), nil
}

func secretSet(c *Context, in *invocation) (any, error) {
	id, err := secretID(in.arg(0))
	if err != nil {
		return nil, err
	}
	content, err := c.readContent(in.args[1:])
	if err != nil {
		return nil, err
	}
	c.noteWrite("secret-set", id, sortedKeys(content)...)
	if s := c.held.created[id]; s != nil && content != nil {
		s.revisions[1] = content
		return silent, nil
	}
	update := cmp.Or(c.held.updates[id], &secretUpdate{})
	update.label = cmp.Or(in.flags["label"], update.label)
	if content != nil {
		update.content = content
	}
	c.held.updates = put(c.held.updates, map[string]*secretUpdate{id: update})
	return silent, nil
}

// findSecret looks among this hook's new secrets too.
func (c *Context) findSecret(uri, label string) (*secret, error) {
	u, m := c.Unit, c.Unit.model
	if uri != "" {
		id, err := secretID(uri)
		if err != nil {
			return nil, err
		}
		if s := cmp.Or(c.held.created[id], m.secrets[id]); s != nil {
			return s, nil
		}
		return nil, errors.NotFoundf("secret %q", id)
	}
	if label == "" {
		return nil, usage("require either a secret URI or label")
	}
	own := m.secrets[m.labels[labelKey{owner{u.Application, u}, label}]]
	shared := m.secrets[m.labels[labelKey{owner{app: u.Application}, label}]]
	if s := cmp.Or(c.held.created["label "+label], own, shared); s != nil {
		return s, nil
	}
	return nil, errors.NotFoundf("consumer label %q", label)
}

func secretGet(c *Context, in *invocation) (any, error) {
	if in.has("peek") && in.has("refresh") {
		return nil, usage("specify one of --peek or --refresh but not both")
	}
	u, label := c.Unit, in.flags["label"]
	s, err := c.findSecret(in.arg(0), label)
	if err != nil {
		return nil, err
	}
	if !s.readableBy(u) {
		return nil, errPermission
	}
	if c.held.created[s.id] != nil {
		return s.revisions[1], nil
	}
	if _, tracking := s.readers[u]; !tracking || in.has("refresh") {
		s.track(u)
	}
	if r := s.readers[u]; label != "" && !s.owner.includes(u) {
		if !u.label(s, label) {
			return nil, errors.Errorf("getting latest secret revision: secret label %q for consumer %q already exists", label, tag(u.Name))
		}
		r.label = label
		s.readers[u] = r
	}
	revision := s.readers[u].tracks
	if in.has("peek") || in.has("refresh") {
		// A label alone finds this hook's new content only if secret-set named that label too.
		if update := c.held.updates[s.id]; update != nil && update.content != nil && (in.arg(0) != "" || update.label == label) {
			update.track = update.track || in.has("refresh")
			return update.content, nil
		}
		revision = s.latest
	}
	if s.revisions[revision] == nil {
		return nil, errors.NotFoundf("secret revision %q", s.id+"/"+strconv.Itoa(revision))
	}
	return s.revisions[revision], nil
}

// managedSecret finds a secret that this unit may change, and no other. The
// agent passes over one that the hook has removed, even in part.
func (c *Context) managedSecret(uri, label string) (*secret, error) {
	s, err := c.findSecret(uri, label)
	manages := err == nil && c.held.removals[s.id] == nil && s.owner.includes(c.Unit) && (s.owner.unit != nil || c.isLeader())
	if errors.Is(err, errors.NotFound) || err == nil && !manages {
		return nil, errors.NotFoundf("secret %q", cmp.Or(label, uri))
	}
	return s, err
}

func secretIDs(c *Context, _ *invocation) (any, error) {
	var ids []string
	for _, s := range slices.Concat(sortedValues(c.Unit.model.secrets), c.held.creates) {
		if _, err := c.managedSecret(s.id, ""); err == nil {
			ids = append(ids, s.id)
		}
	}
	return ids, nil
}

func secretInfoGet(c *Context, in *invocation) (any, error) {
	if in.arg(0) != "" && in.has("label") {
		return nil, usage("specify either a secret URI or label but not both")
	}
	s, err := c.managedSecret(in.arg(0), in.flags["label"])
	if err != nil {
		return nil, err
	}
	kind := "application"
	if s.owner.unit != nil {
		kind = "unit"
	}
	info := map[string]any{"revision": s.latest, "label": s.label, "owner": kind}
	if c.held.created[s.id] == nil {
		info["rotation"] = "never"
	}
	if access := s.access(); len(access) > 0 {
		info["access"] = access
	}
	return map[string]any{s.id: info}, nil
}

// access lists the committed grants, each by the tag of its unit or application.
func (s *secret) access() []Bag {
	var access []Bag
	for g := range s.grants {
		if !g.relation.dropped {
			scope := "relation-" + strings.NewReplacer(":", ".", " ", "#").Replace(g.relation.String())
			access = append(access, Bag{"target": tag(cmp.Or(g.unit, g.relation.otherEnd(s.owner.app).alias)), "scope": scope, "role": "view"})
		}
	}
	slices.SortFunc(access, func(a, b Bag) int { return cmp.Compare(a["target"], b["target"]) })
	return access
}

func (c *Context) readGrant(in *invocation) (grantChange, error) {
	id, err := secretID(in.arg(0))
	if err != nil {
		return grantChange{}, err
	}
	v, err := c.relation(in)
	if err != nil {
		return grantChange{}, err
	}
	unit := in.flags["unit"]
	if unit != "" && !strings.HasPrefix(unit, v.remote.alias+"/") {
		return grantChange{}, usage("cannot specify unit %q in relation to application %q", unit, v.remote.alias)
	}
	return grantChange{id, grant{v.relation, unit}}, nil
}

func secretGrant(c *Context, in *invocation) (any, error) {
	change, err := c.readGrant(in)
	if err != nil {
		return nil, err
	}
	if _, err := c.managedSecret(change.id, ""); err != nil {
		return nil, err
	}
	// The agent holds one grant for each secret and relation: the last.
	c.held.grants = append(slices.DeleteFunc(c.held.grants, func(earlier grantChange) bool {
		return earlier.id == change.id && earlier.grant.relation == change.grant.relation
	}), change)
	c.noteWrite("secret-grant", change.id, change.grant.unit)
	return silent, nil
}

func secretRevoke(c *Context, in *invocation) (any, error) {
	change, err := c.readGrant(in)
	if err != nil {
		return nil, err
	}
	c.held.revokes = append(c.held.revokes, change)
	c.noteWrite("secret-revoke", change.id, change.grant.unit)
	return silent, nil
}

func secretRemove(c *Context, in *invocation) (any, error) {
	id, err := secretID(in.arg(0))
	if err != nil {
		return nil, err
	}
	revision, err := strconv.Atoi(cmp.Or(in.flags["revision"], "0"))
	if err != nil {
		return nil, usage("invalid value %q for option --revision", in.flags["revision"])
	}
	c.noteWrite("secret-remove", id)
	// The agent forgets whatever else the hook asked for this secret, even to remove one revision.
	concerned := func(change grantChange) bool { return change.id == id }
	c.held.grants, c.held.revokes = slices.DeleteFunc(c.held.grants, concerned), slices.DeleteFunc(c.held.revokes, concerned)
	delete(c.held.updates, id)
	if s := c.held.created[id]; s != nil && revision == 0 {
		c.held.creates = without(c.held.creates, s)
		delete(c.held.created, id)
		delete(c.held.created, "label "+s.label)
		return silent, nil
	}
	c.held.removals = put(c.held.removals, map[string][]int{id: append(c.held.removals[id], revision)})
	return silent, nil
}

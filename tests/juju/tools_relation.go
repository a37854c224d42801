package juju

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/juju/errors"
	"gopkg.in/yaml.v2"

	"github.com/muster-charm/muster/lib/hooktool"
)

// maxBag is the size of a MongoDB document.
const maxBag = 16 << 20

var errPermission = errors.New("permission denied")

func (v *view) id() string {
	return hooktool.RelationID{Endpoint: v.local.endpoint, N: v.relation.ID}.String()
}

// relation resolves -r, whose endpoint prefix is ignored.
func (c *Context) relation(in *invocation) (*view, error) {
	text := in.flags["r"]
	if text == "" {
		if c.event.view == nil {
			return nil, usage("no relation id specified")
		}
		return c.event.view, nil
	}
	id, err := strconv.Atoi(text[strings.LastIndex(text, ":")+1:])
	if err != nil {
		return nil, usage("invalid value %q for option -r: invalid relation id", text)
	}
	v := c.Unit.viewOf(id)
	if v == nil {
		return nil, usage("invalid value %q for option -r: relation not found", text)
	}
	return v, nil
}

func (c *Context) runs(hook relationHook, v *view) bool {
	return c.event.view == v && c.event.relationHook == hook
}

// hides reports whether the agent leaves out the relation that this hook breaks.
// It means to, but in Juju 3 it goes by the relation's life as it first saw it.
func (c *Context) hides(v *view) bool {
	return c.runs(broken, v) && (v.relation.suspended || v.relation.dying && c.Unit.model.juju4)
}

func relationIDs(c *Context, in *invocation) (any, error) {
	if in.arg(0) == "" {
		return nil, usage("no endpoint name specified")
	}
	ids := []string{}
	for _, v := range c.Unit.views {
		if v.local.endpoint == in.arg(0) && !c.hides(v) {
			ids = append(ids, v.id())
		}
	}
	slices.Sort(ids)
	return ids, nil
}

func relationList(c *Context, in *invocation) (any, error) {
	v, err := c.relation(in)
	if err != nil {
		return nil, err
	}
	if in.has("app") {
		return v.remote.alias, nil
	}
	units := []string{}
	for name := range v.members {
		if name != c.event.remoteUnit || !c.runs(departed, v) {
			units = append(units, name)
		}
	}
	if c.runs(joined, v) && v.members[c.event.remoteUnit] == nil {
		units = append(units, c.event.remoteUnit)
	}
	slices.Sort(units)
	return units, nil
}

func relationGet(c *Context, in *invocation) (any, error) {
	v, err := c.relation(in)
	if err != nil {
		return nil, err
	}
	name := in.arg(1)
	var bag Bag
	switch {
	case name == "":
		return nil, usage("no unit or application specified")
	case v.relation.dangling && (v.members[name] == nil || v.members[name].cached == nil):
		return nil, errPermission
	case in.has("app"):
		name, _, _ = strings.Cut(name, "/")
		bag, err = c.readAppBag(v, name)
	case !strings.Contains(name, "/"):
		return nil, usage("expected unit name, got application name %q", name)
	default:
		bag, err = c.readUnitBag(v, name)
	}
	if update, ok := c.held.bags[bagID{v, name}]; ok {
		bag = merged(bag, update)
	}
	return pick(bag, in.arg(0)), err
}

func (c *Context) readAppBag(v *view, name string) (Bag, error) {
	switch {
	case name == v.remote.alias:
		return c.fetchOnce(bagID{v, name}, v.remote.appBag.bag), nil
	case name == v.local.app.Name && c.isLeader():
		return c.fetchOnce(bagID{v, name}, v.local.appBag.bag), nil
	}
	return nil, errPermission
}

func (c *Context) readUnitBag(v *view, name string) (Bag, error) {
	if seen := v.members[name]; seen != nil {
		if seen.cached == nil {
			seen.cached = v.remote.unitBags[name].bag
		}
		return seen.cached, nil
	}
	var stored *versioned
	switch app, number, _ := strings.Cut(name, "/"); app {
	case v.remote.alias:
		stored = v.remote.unitBags[name]
	case v.local.app.Name:
		stored = v.local.unitBags[v.local.alias+"/"+number]
	default:
		return nil, errPermission
	}
	if stored == nil {
		return nil, errors.Errorf("cannot read settings for unit %q in relation %q: unit %q: settings not found", name, v.relation, name)
	}
	return c.fetchOnce(bagID{v, name}, stored.bag), nil
}

func (c *Context) fetchOnce(id bagID, current Bag) Bag {
	if _, ok := c.fetched[id]; !ok {
		c.fetched[id] = current
	}
	return c.fetched[id]
}

func relationSet(c *Context, in *invocation) (any, error) {
	v, err := c.relation(in)
	if err != nil {
		return nil, err
	}
	update, err := readSettings(in)
	if err != nil {
		return nil, err
	}
	if v.relation.dangling {
		return nil, errPermission
	}
	id := bagID{v, c.Unit.Name}
	if in.has("app") {
		if !c.isLeader() {
			return nil, errors.New("cannot write relation settings")
		}
		id.owner = c.Unit.Application.Name
	}
	c.held.bags = put(c.held.bags, map[bagID]Bag{id: put(c.held.bags[id], update)})
	c.noteWrite("relation-set", v.id()+" "+id.owner, sortedKeys(update)...)
	return silent, nil
}

// readSettings parses --file with the YAML library that Juju uses.
func readSettings(in *invocation) (Bag, error) {
	given, err := pairs(in.args)
	if err != nil || !in.has("file") {
		return given, err
	}
	document := in.stdin
	if in.flags["file"] != "-" {
		if document, err = os.ReadFile(in.flags["file"]); err != nil {
			return nil, err
		}
	}
	var settings Bag
	if err := yaml.Unmarshal(document, &settings); err != nil {
		return nil, err
	}
	return put(settings, given), nil
}

// checkSize refuses an update that would make a bag too large to store.
func checkSize(bag, update Bag) error {
	size := 0
	for key, value := range merged(bag, update) {
		size += len(key) + len(value)
	}
	if size > maxBag {
		return errors.Errorf("document of %d bytes is too large", size)
	}
	return nil
}

type goalStatus struct {
	Status string `json:"status"`
	Since  string `json:"since"`
}

// since has a space where RFC 3339 has a T.
const since = "2026-01-04 06:29:46Z"

func goalState(c *Context, _ *invocation) (any, error) {
	own := c.Unit.Application
	relations := map[string]map[string]goalStatus{}
	for _, r := range own.relations {
		endpoint, other := r.endOf(own).endpoint, r.otherEnd(own)
		switch {
		case r.isPeer(), r.crossModel && r.ends[0].app == own:
		case r.crossModel:
			relations[endpoint] = put(relations[endpoint], map[string]goalStatus{"admin/offers." + other.alias: {"joined", since}})
		default:
			relations[endpoint] = put(relations[endpoint], other.app.goalUnits(c.Unit))
			relations[endpoint][other.alias] = goalStatus{"joined", since}
		}
	}
	return map[string]any{"units": own.goalUnits(c.Unit), "relations": relations}, nil
}

// goalUnits leaves out the subordinates of any unit but the one that asks.
func (a *Application) goalUnits(asker *Unit) map[string]goalStatus {
	units := make(map[string]goalStatus, len(a.units))
	for _, u := range a.units {
		if u.principal != nil && u.principal != asker {
			continue
		}
		status := string(u.Status.State)
		if u.dying {
			status = "dying"
		}
		units[u.Name] = goalStatus{status, since}
	}
	return units
}

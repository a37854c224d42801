package hooktool

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/quickjson"
)

// bagKey names a databag. Only a unit's name holds a slash, so units and
// applications cannot collide.
type bagKey struct {
	relation int
	owner    string
}

// RelationIDs returns the relations on an endpoint, oldest first.
func (c *Client) RelationIDs(endpoint string) ([]RelationID, error) {
	var texts []string
	if err := c.read(&texts, "relation-ids", endpoint); err != nil {
		return nil, err
	}
	ids := make([]RelationID, len(texts))
	for i, text := range texts {
		var err error
		if ids[i], err = ParseRelationID(text); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(ids, func(a, b RelationID) int { return a.N - b.N })
	return ids, nil
}

// Members returns, in string order, the remote units for which this unit has
// run a joined hook. A unit that is not listed may still exist.
func (c *Client) Members(id RelationID) ([]string, error) {
	var units []string
	err := c.read(&units, "relation-list", "-r", id.String())
	slices.Sort(units)
	return units, err
}

// RemoteApplication returns the application at the other end of a relation.
func (c *Client) RemoteApplication(id RelationID) (string, error) {
	if id == c.env.Relation && c.env.RemoteApp != "" {
		return c.env.RemoteApp, nil
	}
	var application string
	err := c.read(&application, "relation-list", "-r", id.String(), "--app")
	return application, err
}

// UnitBag returns a unit's databag. This unit's includes the hook's own writes.
func (c *Client) UnitBag(id RelationID, unit string) (Bag, error) {
	bag, err := c.bag(id, unit)
	return maps.Clone(bag), err
}

// AppBag returns an application's databag. Outside a peer relation, only the
// leader may read its own application's.
func (c *Client) AppBag(id RelationID, application string) (Bag, error) {
	bag, err := c.bag(id, application, "--app")
	return maps.Clone(bag), err
}

// CommittedAppBag returns this application's databag without the hook's own writes.
func (c *Client) CommittedAppBag(id RelationID) (Bag, error) {
	if bag, written := c.committed[bagKey{id.N, c.env.Application()}]; written {
		return maps.Clone(bag), nil
	}
	return c.AppBag(id, c.env.Application())
}

// UpdateUnitBag merges update into this unit's databag; an empty value deletes
// its key. Nothing is written when nothing differs.
func (c *Client) UpdateUnitBag(id RelationID, update Bag) (changed bool, err error) {
	return c.updateBag(id, c.env.Unit, update)
}

// UpdateAppBag is UpdateUnitBag for the application's databag, on the leader.
func (c *Client) UpdateAppBag(id RelationID, update Bag) (changed bool, err error) {
	return c.updateBag(id, c.env.Application(), update, "--app")
}

func (c *Client) bag(id RelationID, owner string, flags ...string) (Bag, error) {
	key := bagKey{id.N, owner}
	if bag, ok := c.bags[key]; ok {
		return bag, nil
	}
	args := slices.Concat([]string{"--format=json", "-r", id.String()}, flags, []string{"-", owner})
	out, err := c.runner.Run("relation-get", nil, args...)
	if err != nil {
		return nil, err
	}
	var bag Bag
	if quickjson.Unmarshal(out, &bag) != nil {
		// The decoder's own error could quote a token.
		return nil, errors.New("cannot read the output of relation-get: it is not a JSON object of strings")
	}
	if bag == nil {
		bag = Bag{}
	}
	c.bags[key] = bag
	return bag, nil
}

func (c *Client) updateBag(id RelationID, owner string, update Bag, flags ...string) (bool, error) {
	bag, err := c.bag(id, owner, flags...)
	if err != nil {
		return false, err
	}
	differing := maps.Clone(update)
	maps.DeleteFunc(differing, func(key, value string) bool { return bag[key] == value })
	if len(differing) == 0 {
		return false, nil
	}
	document, err := encodeBag(differing)
	if err != nil {
		return false, err
	}
	args := slices.Concat([]string{"-r", id.String()}, flags, []string{"--file", "-"})
	if _, err := c.runner.Run("relation-set", document, args...); err != nil {
		return false, withoutValues(err, differing)
	}
	c.OnChange(fmt.Sprintf("changed %s in the databag of %s on %s", strings.Join(slices.Sorted(maps.Keys(differing)), ", "), owner, id))
	if key := (bagKey{id.N, owner}); c.committed[key] == nil {
		c.committed[key] = maps.Clone(bag)
	}
	for key, value := range differing {
		if value == "" {
			delete(bag, key)
		} else {
			bag[key] = value
		}
	}
	return true, nil
}

// encodeBag writes a bag as relation-set parses it, which is as YAML. JSON is
// not quite that: YAML refuses a raw DEL and folds U+0085. Every escape in a
// quoted Go string means the same in YAML, and Go escapes all that is not printable.
func encodeBag(bag Bag) ([]byte, error) {
	var document []byte
	for _, key := range slices.Sorted(maps.Keys(bag)) {
		if !utf8.ValidString(key) || !utf8.ValidString(bag[key]) {
			return nil, errors.Errorf("cannot write databag key %q: it is not valid UTF-8", key)
		}
		// The explicit form lifts YAML's limit of 1,024 characters on a key.
		document = strconv.AppendQuote(append(document, "? "...), key)
		document = strconv.AppendQuote(append(document, "\n: "...), bag[key])
		document = append(document, '\n')
	}
	return document, nil
}

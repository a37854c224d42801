// Package charms holds stand-ins for the charms that a control plane is related
// to. Each speaks its charm's wire format, and refuses what that charm refuses.
// None shares code with lib/relation, so that a fault there cannot cancel out.
//
// A stand-in serves one application, and does all its work afresh in each hook.
// After changing one of its fields, run a hook, such as update-status.
package charms

import (
	"encoding/json"
	"fmt"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/tests/juju"
)

// hook is one run of a stand-in. Its methods return zero values when a hook
// tool fails, and the first such failure fails the hook.
type hook struct {
	*juju.Context
	tools *hooktool.Client
	err   error
}

// reconciling returns a Dispatch that runs reconcile in every hook.
func reconciling(reconcile func(*hook)) juju.Dispatch {
	return func(c *juju.Context) error {
		h := &hook{Context: c, tools: c.Client()}
		reconcile(h)
		return h.err
	}
}

// must notes err as the hook's failure, and reports whether all is still well.
func (h *hook) must(err error) bool {
	if h.err == nil {
		h.err = err
	}
	return h.err == nil
}

func (h *hook) relations(endpoint string) []hooktool.RelationID {
	ids, err := h.tools.RelationIDs(endpoint)
	h.must(err)
	return ids
}

// remote is the databag of one joined unit.
type remote struct {
	unit string
	bag  juju.Bag
}

func (h *hook) remotes(id hooktool.RelationID) []remote {
	members, err := h.tools.Members(id)
	h.must(err)
	remotes := make([]remote, len(members))
	for i, unit := range members {
		bag, err := h.tools.UnitBag(id, unit)
		h.must(err)
		remotes[i] = remote{unit, bag}
	}
	return remotes
}

func (h *hook) publish(id hooktool.RelationID, bag juju.Bag) {
	_, err := h.tools.UpdateUnitBag(id, bag)
	h.must(err)
}

func (h *hook) publishAll(endpoint string, bag juju.Bag) {
	for _, id := range h.relations(endpoint) {
		h.publish(id, bag)
	}
}

func (h *hook) setStatus(state hooktool.State, message string) {
	h.must(h.tools.SetStatus(hooktool.Status{State: state, Message: message}))
}

// decode reads a JSON value, and refuses null as the charms' schemas do. The
// error never quotes the value, which may hold tokens.
func decode(key, text string, into any) error {
	if text == "null" || json.Unmarshal([]byte(text), into) != nil {
		return errors.Errorf("%s is not JSON of the right type", key)
	}
	return nil
}

func encode(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(fmt.Sprintf("cannot encode a %T: %v", value, err))
	}
	return string(text)
}

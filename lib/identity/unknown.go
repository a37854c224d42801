package identity

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/juju/errors"
)

// object is a JSON object whose fields this release may not know.
type object = map[string]any

// encode returns the ledger's JSON, with the fields that a later release added
// to whatever is still there. In mid-refresh the leader may be the older one.
func (l *Ledger) encode() (any, error) {
	if l.source == nil {
		return l, nil
	}
	var understood Ledger
	if json.Unmarshal(l.source, &understood) != nil {
		return nil, ErrUnreadable
	}
	var trees [3]any
	for i, value := range []any{json.RawMessage(l.source), &understood, l} {
		text, err := json.Marshal(value)
		if err != nil {
			return nil, errors.Trace(err)
		}
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.UseNumber()
		if decoder.Decode(&trees[i]) != nil {
			return nil, ErrUnreadable
		}
	}
	carry(trees[0], trees[1], trees[2])
	return trees[2], nil
}

// carry copies into next what source has and understood, its round trip
// through this release's types, has lost.
func carry(source, understood, next any) {
	switch source := source.(type) {
	case object:
		kept, _ := understood.(object)
		into, _ := next.(object)
		for name, value := range source {
			_, known := kept[name]
			if _, there := into[name]; there {
				carry(value, kept[name], into[name])
			} else if !known && into != nil {
				into[name] = value
			}
		}
	case []any:
		kept, into := byIdentity(understood), byIdentity(next)
		for id, value := range byIdentity(source) {
			carry(value, kept[id], into[id])
		}
	}
}

// byIdentity keys the holders, tokens or events of a list by what never changes in them.
func byIdentity(list any) map[string]any {
	items, _ := list.([]any)
	keyed := map[string]any{}
	for _, item := range items {
		if o, ok := item.(object); ok {
			keyed[fmt.Sprintf("%#v", []any{o["kind"], o["name"], o["relation"], o["value"], o["id"], o["generation"], o["action"], o["holder"], o["reason"]})] = o
		}
	}
	return keyed
}

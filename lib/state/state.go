// Package state is the one way to keep a small record on a unit's disk.
package state

import (
	"encoding/json"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/quickjson"
)

// Record is a value in a file of its own, which only root can read. A string is
// kept as it is, and any other type as JSON.
type Record[T any] struct{ Path string }

// Named returns the record with a name in host.StateDir.
func Named[T any](name string) Record[T] { return Record[T]{host.StateDir + "/" + name} }

// Load returns the value. The error matches fs.ErrNotExist if there is none.
func (r Record[T]) Load(h *host.Host) (T, error) {
	var value, none T
	data, err := h.ReadFile(r.Path)
	if err != nil {
		return none, errors.Annotatef(err, "cannot read %s", r.Path)
	}
	if text, isText := any(&value).(*string); isText {
		*text = string(data)
	} else if quickjson.Unmarshal(data, &value) != nil {
		// The decoder's own error could quote a token.
		return none, errors.NewNotValid(nil, r.Path+" is damaged")
	}
	return value, nil
}

// Get is Load for a record that can be done without: one that is missing or
// damaged gives the zero value, and the next Save replaces it.
func (r Record[T]) Get(h *host.Host) T {
	value, _ := r.Load(h)
	return value
}

// Exists reports whether a value has been saved.
func (r Record[T]) Exists(h *host.Host) bool { return h.Exists(r.Path) }

// Save replaces the value atomically and durably, unless it is there already.
func (r Record[T]) Save(h *host.Host, value T) (err error) {
	var data []byte
	if text, isText := any(value).(string); isText {
		data = []byte(text)
	} else if data, err = json.Marshal(value); err != nil {
		return errors.Annotatef(err, "cannot encode %s", r.Path)
	}
	_, err = h.WriteFile(r.Path, data, 0o600)
	return err
}

// Clear removes the value, if there is one.
func (r Record[T]) Clear(h *host.Host) error {
	_, err := h.Remove(r.Path)
	return err
}

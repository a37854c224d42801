package juju

import "github.com/juju/errors"

// maxStateValue is Juju's limit on one value of a unit's state.
const maxStateValue = 64 << 10

// stateGet gives "" for a key that is not set. It shows the hook's own writes.
func stateGet(c *Context, in *invocation) (any, error) {
	state := merged(c.Unit.state, c.held.state)
	switch {
	case len(in.args) > 0:
		return state[in.args[0]], nil
	case len(state) == 0:
		return nil, nil
	}
	return state, nil
}

func stateSet(c *Context, in *invocation) (any, error) {
	update, err := readSettings(in)
	if err != nil {
		return nil, err
	}
	for _, value := range update {
		if len(value) > maxStateValue {
			return nil, errors.Errorf("max allowed value length (%d) exceeded", maxStateValue)
		}
	}
	c.held.state = put(c.held.state, update)
	c.noteWrite("state-set", c.Unit.Name, sortedKeys(update)...)
	return silent, nil
}

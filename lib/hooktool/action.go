package hooktool

import (
	"maps"
	"slices"
	"strings"

	"github.com/juju/errors"
)

// ActionParams decodes the action's parameters into a struct with json tags.
func (c *Client) ActionParams(into any) error { return c.read(into, "action-get") }

// ActionSet adds to the action's results; dots in a key nest. Juju takes
// results only as arguments, so each "key=value" must fit in MaxArgument. If
// one does not, none is set.
func (c *Client) ActionSet(results map[string]string) error {
	var batches [][]string
	room := 0
	for _, key := range slices.Sorted(maps.Keys(results)) {
		arg := key + "=" + results[key]
		if len(arg) > MaxArgument {
			return errors.Errorf("cannot set result %q: it takes %d bytes, and the limit is %d", key, len(arg), MaxArgument)
		}
		if strings.ContainsRune(arg, 0) {
			return errors.Errorf("cannot set result %q: it holds a NUL byte", key)
		}
		// The kernel also limits the arguments' total size.
		if len(arg) > room {
			batches, room = append(batches, nil), MaxArgument
		}
		batches[len(batches)-1] = append(batches[len(batches)-1], arg)
		room -= len(arg)
	}
	for _, args := range batches {
		if err := c.call("action-set", args...); err != nil {
			return withoutValues(err, results)
		}
	}
	return nil
}

// ActionFail marks the action as failed. Its writes are still committed.
func (c *Client) ActionFail(message string) error {
	return c.call("action-fail", "--", asArgument(message))
}

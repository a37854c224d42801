// Package tokens reads and writes the tokens interface, on which a worker asks
// for the token that scrapes its metrics.
package tokens

import (
	"encoding/json"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/relation/internal/wire"
	"github.com/muster-charm/muster/lib/token"
)

const (
	// Endpoint is the control plane's name for its side of the relation.
	Endpoint = "tokens"
	// Key is the databag key that holds the answers. The leader alone sets it,
	// and does so before any request: a worker asks only once it is there.
	Key = "tokens"
)

// ParseRequests returns the group that a requirer unit wants for each user.
// Neither has been vetted.
func ParseRequests(bag hooktool.Bag) (map[string]string, error) {
	var groups map[string]string
	if text := bag["requests"]; text != "" && json.Unmarshal([]byte(text), &groups) != nil {
		return nil, errors.NewNotValid(nil, "cannot read requests: want a JSON object with one group for each user")
	}
	return groups, nil
}

// Encode returns the value of Key. Equal answers give equal bytes.
func Encode(byUser map[string]token.Value) string {
	revealed := make(map[string]string, len(byUser))
	for user, value := range byUser {
		revealed[user] = value.Reveal()
	}
	return wire.JSON(revealed)
}

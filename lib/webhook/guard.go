package webhook

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/lib/tokenfile"
)

// Guard says which of Muster's tokens are alive. The hooks write it just
// before the token file, so that a restored token file revives nothing. It
// holds no token.
type Guard struct {
	Generation uint64      `json:"generation"`
	Live       []LiveToken `json:"live"`
	// Revoked has the tokens that an id cannot stop, since they carry none.
	Revoked []token.Hash `json:"revoked,omitempty"`
	// Adopted has the live tokens that carry no id. It tells a row that was cut
	// short, and has lost its id, from one that someone added.
	Adopted []token.Hash `json:"adopted,omitempty"`
	// Lagging names the control-plane units that serve an older generation.
	Lagging []string `json:"lagging,omitempty"`
}

// LiveToken is a token that the ledger holds.
type LiveToken struct {
	ID string `json:"id"`
	// State is "pending", "active" or "retiring".
	State string `json:"state"`
	// Due is when the token becomes overdue. Zero means never.
	Due time.Time `json:"due,omitzero"`
	// Expires holds even if the token's row has lost it. Zero means never.
	Expires time.Time `json:"expires,omitzero"`
}

func compareIDs(a, b LiveToken) int { return strings.Compare(a.ID, b.ID) }

func compareHashes(a, b token.Hash) int { return bytes.Compare(a[:], b[:]) }

// Without returns the guard with those tokens ended. With ReadGuard, it lets a
// hook end a token when it can build neither the ledger nor the token file.
func (g Guard) Without(dead Revocations) Guard {
	_, hashes := dead.List()
	g.Live = slices.DeleteFunc(slices.Clone(g.Live), func(live LiveToken) bool { return dead.ids[live.ID] })
	g.Adopted = slices.DeleteFunc(slices.Clone(g.Adopted), func(hash token.Hash) bool { return dead.hashes[hash] })
	g.Revoked = slices.Compact(slices.SortedFunc(slices.Values(slices.Concat(g.Revoked, hashes)), compareHashes))
	return g
}

// Marshal returns the content of the guard file. Equal guards give equal
// bytes, whatever the order of their lists.
func (g Guard) Marshal() []byte {
	g.Live = append([]LiveToken{}, g.Live...)
	for i, live := range g.Live {
		g.Live[i].Due, g.Live[i].Expires = encodable(live.Due), encodable(live.Expires)
	}
	slices.SortFunc(g.Live, compareIDs)
	g.Revoked = slices.SortedFunc(slices.Values(g.Revoked), compareHashes)
	g.Adopted = slices.SortedFunc(slices.Values(g.Adopted), compareHashes)
	g.Lagging = slices.Sorted(slices.Values(g.Lagging))
	data, _ := json.Marshal(g) // Only a year out of range can fail.
	return append(data, '\n')
}

// encodable returns t in UTC, or no time if JSON cannot hold its year.
func encodable(t time.Time) time.Time {
	if year := t.UTC().Year(); year < 1 || year > 9999 {
		return time.Time{}
	}
	return t.UTC()
}

// ReadGuard returns the guard at path, or nil if there is no such file.
func ReadGuard(path string) (*Guard, error) {
	data, err := tokenfile.ReadBytes(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	// Sized at once, the list does not leave four times its size in garbage.
	guard := Guard{Live: make([]LiveToken, 0, bytes.Count(data, []byte("{")))}
	// The decoder's error is dropped because it can quote the file.
	if json.Unmarshal(data, &guard) != nil || !bytes.Contains(data, []byte(`"live"`)) {
		return nil, errors.Errorf("cannot read %s: it is damaged; the next hook writes it again", path)
	}
	return &guard, nil
}

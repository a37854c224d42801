package identity

import (
	"fmt"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/token"
)

// Together these keep the sealed ledger and each relation's credentials inside
// one of Juju's databags, and the token file inside what its reader takes, even
// while every token is being rotated. They only ever turn a newcomer away.
const (
	// MaxUnits is the most units that are served on one endpoint. Kubernetes
	// itself supports half as many nodes.
	MaxUnits = 10_000
	// MaxUnitText bounds the bytes in related units' names and requests. It has
	// room for 5,000 nodes with the longest name, on both endpoints.
	MaxUnitText = 3_000_000
	// MaxPersonTokens is the most tokens that people can hold, adopted ones included.
	MaxPersonTokens = 20_000
	// MaxPersonText bounds the bytes in people's names, groups, reasons and
	// adopted tokens, and in the hashes of the adopted ones that were revoked.
	MaxPersonText = 2_000_000
)

var noRoomForRequest = fmt.Sprintf("the limit of %d bytes for the names of related units is reached", MaxUnitText)

// AwaitsRoom reports whether the unit's request was left out of the ledger for
// its size, and so has to be read again.
func (h *Holder) AwaitsRoom() bool { return h.Request.Fault == noRoomForRequest }

// load is how much of the limits a draft takes up. What the draft removes
// makes room in the next one.
type load struct{ unitText, personTokens, personText int }

func (d *Draft) load() *load {
	if d.counted != nil {
		return d.counted
	}
	d.counted = &load{personText: len(d.Revoked) * len(token.Hash{})}
	for _, h := range d.Holders {
		if h.Kind != Person {
			d.counted.unitText += h.textWith(h.Request)
			continue
		}
		for _, t := range h.Tokens {
			d.counted.personTokens++
			d.counted.personText += t.Terms.textWith(t.Value)
		}
	}
	return d.counted
}

// fitRequest returns the request if the holder has room for it, and otherwise a fault.
func (d *Draft) fitRequest(h *Holder, r Request) Request {
	growth := h.textWith(r) - h.textWith(h.Request)
	if growth > 0 && d.load().unitText+growth > MaxUnitText {
		return Request{Fault: noRoomForRequest}
	}
	d.load().unitText += growth
	return r
}

// fitPersonToken takes room for one more, or says which limit is in the way.
func (d *Draft) fitPersonToken(value Stored, terms Terms) error {
	used, text := d.load(), terms.textWith(value)
	switch {
	case used.personTokens >= MaxPersonTokens:
		return errors.Errorf("the limit of %d tokens held by people is reached; revoke some first", MaxPersonTokens)
	case used.personText+text > MaxPersonText:
		return errors.Errorf("the limit of %d bytes for people's names, groups and adopted tokens is reached; revoke some first", MaxPersonText)
	}
	used.personTokens++
	used.personText += text
	return nil
}

// textWith returns what a unit counts toward MaxUnitText, given its request.
func (h *Holder) textWith(r Request) int {
	if h.Kind == ControlPlane || r.User == "" && h.Assigned == "" {
		return 0
	}
	size := len(h.Name) + len(r.User) + len(r.Address) + totalLength(r.Aliases)
	if h.Assigned != r.User {
		size += len(h.Assigned)
	}
	return size
}

// textWith returns what a person's token counts toward MaxPersonText. The
// user's name is in the token's event too.
func (t Terms) textWith(value Stored) int {
	size := 2*len(t.User) + len(t.UID) + totalLength(t.Groups) + len(t.Reason)
	if !value.IsMuster() {
		size += len(value.Value)
	}
	return size
}

// totalLength counts a byte for each separator.
func totalLength(texts []string) int {
	size := len(texts)
	for _, text := range texts {
		size += len(text)
	}
	return size
}

package claim

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"time"
)

// Member is one machine's hold on a node name, from its join until it leaves.
type Member struct {
	// ID has the form of a token id, and outlasts renewals. A machine that joins
	// again gets another.
	ID   string `json:"id"`
	Node string `json:"node"`
	Pool string `json:"pool"`
	// JoinToken is the id of the token that it joined with.
	JoinToken string    `json:"joinToken"`
	Joined    time.Time `json:"joined"`
	// Generation is that of the Policy under which it joined.
	Generation uint64 `json:"generation"`
	// Serial rises with each change, which tells a restored claim from a current one.
	Serial uint64 `json:"serial"`
	// Addresses are those that it has been granted. It is no member until it has some.
	Addresses []string `json:"addresses,omitempty"`
	// Asked are the addresses that are yet to be granted or refused.
	Asked []string `json:"asked,omitempty"`
	// Pairs are its tokens, oldest first. There is at least one.
	Pairs []Pair `json:"pairs"`
}

// Pair is a kubelet and a proxy token, which are issued and ended together.
type Pair struct {
	Digests
	Issued time.Time `json:"issued"`
	// Generation is that of the Policy under which it was issued.
	Generation uint64 `json:"generation"`
	// Ends is set once the next pair is in use.
	Ends time.Time `json:"ends,omitzero"`
}

// Over reports whether the pair's overlap has passed.
func (p Pair) Over(now time.Time) bool { return !p.Ends.IsZero() && !now.Before(p.Ends) }

// Holder is the member's name in listings, and the uid of its tokens.
func (m Member) Holder() string { return m.Pool + "/" + m.Node }

// Accepted reports whether the claim has been granted.
func (m Member) Accepted() bool { return len(m.Addresses) > 0 }

// Newest returns the pair that was issued last.
func (m Member) Newest() Pair {
	if len(m.Pairs) == 0 {
		return Pair{}
	}
	return m.Pairs[len(m.Pairs)-1]
}

// Stamp proves that a daemon wrote a Member.
type Stamp struct {
	Key string `json:"key"`
	MAC []byte `json:"mac"`
}

// Key is one version of the stamp key.
type Key struct {
	ID     string `json:"id"`
	Secret []byte `json:"secret"`
}

// Stamp returns the key's stamp for m.
func (k Key) Stamp(m Member) Stamp {
	mac := hmac.New(sha256.New, k.Secret)
	_ = json.NewEncoder(mac).Encode(m) // Its times come from a clock or from JSON, and so encode.
	return Stamp{Key: k.ID, MAC: mac.Sum(nil)}
}

// Made reports whether the status has this key's stamp.
func (k Key) Made(s Status) bool {
	return len(k.Secret) > 0 && k.ID == s.Stamp.Key && hmac.Equal(k.Stamp(s.Member).MAC, s.Stamp.MAC)
}

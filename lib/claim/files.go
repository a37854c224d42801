package claim

import (
	"path"
	"slices"
	"time"
)

// The files in host.JoinedDir. Each holds JSON, as a state.Record does.
const (
	PolicyFile = "policy.json"
	KeysFile   = "keys.json"
	CopyFile   = "members.json"
)

// Policy is what hooks tell the daemon. They write it from the first join token
// on, before the token file, and as early in a hook as any revocation.
type Policy struct {
	// Generation is the ledger's. It never falls.
	Generation uint64 `json:"generation"`
	// JoinTokens are the live ones, by token id.
	JoinTokens map[string]Terms `json:"joinTokens,omitempty"`
	// Units has the unit that holds each node name, by that name in lower case.
	// Should a member have raced a unit for a name, the unit keeps it.
	Units map[string]string `json:"units,omitempty"`
	// Barred picks, by Node or Pool, who may not join: those revoked with reissue=false.
	Barred []Mark `json:"barred,omitempty"`
	Roll   Roll   `json:"roll,omitzero"`
	// These are the options token-ttl, token-expiry, rotation-overlap and pools. They
	// are in one file, as half of a change to them could end a pool's tokens.
	TTL     time.Duration `json:"ttl"`
	Hard    bool          `json:"hard,omitempty"`
	Overlap time.Duration `json:"overlap"`
	Pools   string        `json:"pools,omitempty"`
	// Reprieves are by pool.
	Reprieves map[string]Reprieve `json:"reprieves,omitempty"`
}

// Reprieve is the time to renew that a stricter expiry leaves a pool's tokens.
type Reprieve struct {
	Until time.Time `json:"until"`
	// TTL is the one that was enforced before, if any. No token outlives it.
	TTL time.Duration `json:"ttl,omitempty"`
}

// For returns the time before which a token is not refused.
func (r Reprieve) For(issued time.Time) time.Time {
	if due := issued.Add(r.TTL); r.TTL > 0 && due.Before(r.Until) {
		return due
	}
	return r.Until
}

// Ends reports whether m is dead. A name may have come free in a later policy,
// under which m then joined.
func (p Policy) Ends(m Member) bool {
	return m.Generation <= p.Generation && (p.Units[m.Node] != "" || p.Bars(m)) || p.Roll.Ends(m)
}

// Bars reports whether m may not join, nor join again.
func (p Policy) Bars(m Member) bool {
	return slices.ContainsFunc(p.Barred, func(k Mark) bool { return k.Picks(m) })
}

// Terms are what a join token allows.
type Terms struct {
	Pool string `json:"pool"`
	// MaxNodes counts the whole pool, whichever tokens its members joined with, so
	// that a token's successor does not double it. Zero sets no limit.
	MaxNodes int `json:"maxNodes,omitempty"`
	// NamePattern is a glob in the syntax of path.Match. Empty allows any name.
	NamePattern string `json:"namePattern,omitempty"`
	// The rest is for the metrics. A superseded token has a successor in its Secret.
	Issued     time.Time `json:"issued,omitzero"`
	Expires    time.Time `json:"expires,omitzero"`
	Superseded bool      `json:"superseded,omitempty"`
}

// Allows reports whether a node's name fits the pattern.
func (t Terms) Allows(node string) bool {
	fits, _ := path.Match(t.NamePattern, node) // A bad pattern fits nothing.
	return fits || t.NamePattern == ""
}

// Keys are the daemon's secrets.
type Keys struct {
	// Active stamps claims. Stamps of the others are believed, and those of a
	// retiring key replaced.
	Active   Key   `json:"active"`
	Staged   []Key `json:"staged,omitempty"`
	Retiring []Key `json:"retiring,omitempty"`
	// ServingCert and ServingKey, in PEM, are the CA of members' serving certificates.
	ServingCert []byte `json:"servingCert"`
	ServingKey  []byte `json:"servingKey"`
}

// Copy is what a daemon knows of the members. It rewrites the file within a
// second or two of a change, and serves from it until the API server answers.
type Copy struct {
	// Synced is a time at which the daemon had seen every claim.
	Synced time.Time `json:"synced"`
	// Members are sorted by node. Some may be dead by a newer Policy.
	Members []Member `json:"members"`
	// Departed are kept until the Roll omits them.
	Departed []Departure `json:"departed,omitempty"`
	// Unverified are the IDs in claims whose stamp is not good.
	Unverified []string `json:"unverified,omitempty"`
}

// Departure is a member that was revoked, or whose claim or Node was deleted.
type Departure struct {
	ID     string    `json:"id"`
	Holder string    `json:"holder"`
	Joined time.Time `json:"joined"`
	Left   time.Time `json:"left"`
	// Tokens are the ids of its last tokens.
	Tokens []string `json:"tokens,omitempty"`
}

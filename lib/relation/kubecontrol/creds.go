package kubecontrol

import (
	"encoding/json"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/relation/internal/wire"
	"github.com/muster-charm/muster/lib/token"
)

// CredsKey is the databag key that holds Creds. Only the leader may have it
// set: a requirer takes the whole value from an arbitrary unit.
const CredsKey = "creds"

// Creds holds the entries of one relation, by the user that each unit asked for.
type Creds map[string]Entry

// Entry answers one unit's request.
type Entry struct {
	// Scope is the name of the unit that asked.
	Scope                  string
	Client, Kubelet, Proxy token.Value
	// SecretID is the URI of the Juju secret that holds the tokens. When it is
	// set, Encode leaves the tokens out.
	SecretID string
	// Revision is ignored by requirers. Changing it changes the databag, which
	// wakes those that do not watch their secret.
	Revision string
}

// wireEntry always has its first four fields: one missing from any entry makes
// every requirer reject the whole databag.
type wireEntry struct {
	Client   string `json:"client_token"`
	Kubelet  string `json:"kubelet_token"`
	Proxy    string `json:"proxy_token"`
	Scope    string `json:"scope"`
	SecretID string `json:"secret-id,omitempty"`
	Revision string `json:"muster-revision,omitempty"`
}

// Encode returns the value of CredsKey. Equal Creds give equal bytes.
func (c Creds) Encode() string {
	entries := make(map[string]wireEntry, len(c))
	for user, e := range c {
		w := wireEntry{Scope: e.Scope, SecretID: e.SecretID, Revision: e.Revision}
		if e.SecretID == "" {
			w.Client, w.Kubelet, w.Proxy = e.Client.Reveal(), e.Kubelet.Reveal(), e.Proxy.Reveal()
		}
		entries[user] = w
	}
	return wire.JSON(entries)
}

// DecodeCreds reads a value of CredsKey, Muster's or the existing charm's. An
// absent key gives no entries.
func DecodeCreds(text string) (Creds, error) {
	var entries map[string]wireEntry
	// The decoder's own message can quote the text, which holds tokens.
	if text != "" && json.Unmarshal([]byte(text), &entries) != nil {
		return nil, errors.NewNotValid(nil, "cannot read creds: want a JSON object with an entry for each user")
	}
	creds := make(Creds, len(entries))
	for user, w := range entries {
		creds[user] = Entry{
			Scope:    w.Scope,
			Client:   token.Value(w.Client),
			Kubelet:  token.Value(w.Kubelet),
			Proxy:    token.Value(w.Proxy),
			SecretID: w.SecretID,
			Revision: w.Revision,
		}
	}
	return creds, nil
}

// SecretLabel returns the label of the secret that holds a user's tokens.
func SecretLabel(user string) string { return user + "-creds" }

// SecretContent returns the content of the secret that delivers e's tokens.
func SecretContent(e Entry) hooktool.Bag {
	return hooktool.Bag{
		"client-token":  e.Client.Reveal(),
		"kubelet-token": e.Kubelet.Reveal(),
		"proxy-token":   e.Proxy.Reveal(),
		"endpoint":      Endpoint,
	}
}

package listing

import (
	"slices"
	"time"
)

// Entry describes one token.
type Entry struct {
	Holder, Application, Role, User string
	Groups                          []string
	TokenID, State                  string
	Issued, Expires, LastUsed       time.Time
	// Note is a remark such as "shared", or the reason for a person's token.
	Note string
	// Only a listing of the past has these: when the token was retired or
	// revoked, and the Juju action that issued it.
	Ended            time.Time
	Action, ActionID string
}

// Identities is the layout of every listing of tokens.
var Identities = Layout[Entry]{
	Columns: []Column[Entry]{
		Text("holder", func(e Entry) string { return e.Holder }),
		Text("application", func(e Entry) string { return e.Application }),
		Text("role", func(e Entry) string { return e.Role }),
		Text("user", func(e Entry) string { return e.User }).Always(),
		List("groups", func(e Entry) []string { return e.Groups }),
		Text("token-id", func(e Entry) string { return e.TokenID }),
		Text("state", func(e Entry) string { return e.State }).Always(),
		Time("issued", func(e Entry) time.Time { return e.Issued }),
		Time("expires", func(e Entry) time.Time { return e.Expires }),
		Time("last-used", func(e Entry) time.Time { return e.LastUsed }),
		Text("note", func(e Entry) string { return e.Note }).OmitEmpty(),
	},
	InTable: []string{"holder", "role", "token-id", "state", "issued", "expires", "last-used", "user", "groups", "note"},
}

// PastIdentities is Identities for a past time.
var PastIdentities = Layout[Entry]{
	Columns: slices.Concat(Identities.Columns, []Column[Entry]{
		Time("ended", func(e Entry) time.Time { return e.Ended }),
		Text("action", func(e Entry) string { return e.Action }),
		Text("action-id", func(e Entry) string { return e.ActionID }),
	}),
	InTable: []string{"holder", "role", "token-id", "state", "issued", "action-id", "ended", "expires", "user", "groups", "note"},
}

package listing

import "time"

// Entry describes one token.
type Entry struct {
	Holder, Application, Role, User string
	Groups                          []string
	TokenID, State                  string
	Issued, Expires, LastUsed       time.Time
	// Note is a remark such as "shared", or the reason for a person's token.
	Note string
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

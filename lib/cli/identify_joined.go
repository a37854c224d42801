package cli

import (
	"io"
	"log/slog"
	"os"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/listing"
	"github.com/muster-charm/muster/lib/registrar"
	"github.com/muster-charm/muster/lib/webhook"
)

// joinedTokens describes those of the tokens that are a joined node's, or were
// when it left. It reads the daemon's files as the daemon does, and so agrees with it.
func (s source) joinedTokens(tokens strangers, warnings io.Writer) map[string]listing.Entry {
	entries := map[string]listing.Entry{}
	if _, err := os.Stat(s.beside(host.JoinedDir)); err != nil || len(tokens) == 0 {
		return entries
	}
	members := webhook.NewStore(webhook.StoreConfig{
		JoinedDir: s.beside(host.JoinedDir), RevokedFiles: s.revocationFiles(),
		Log: slog.New(slog.NewTextHandler(warnings, nil)),
	}).Members()
	uses, _ := webhook.ReadUsage(s.beside(host.UsageFile)) // describe has warned of it.
	for _, d := range members.Departed() {
		for _, id := range d.Tokens {
			entries[id] = listing.Entry{Holder: d.Holder, TokenID: id, State: webhook.StateRevoked, Expires: d.Left, Note: "the node has left"}
		}
	}
	for id, namesakes := range tokens {
		for _, tok := range namesakes {
			if m := members.Review(tok); m.State != registrar.Unknown {
				entries[id] = listing.Entry{
					Holder: m.UID, Application: m.Pool, Role: string(m.Role), User: m.User, Groups: m.Groups, TokenID: id,
					State: string(m.State), Issued: m.Issued, Expires: m.Expires, LastUsed: uses[id].Last, Note: "joined with " + m.JoinToken,
				}
				break
			}
		}
	}
	return entries
}

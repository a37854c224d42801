package webhook

import (
	"slices"
	"strings"
	"time"
	"unique"

	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/lib/tokenfile"
)

// entry is a row without its token. Entries are most of the daemon's memory, and
// of its collector's work, so each is small and points to little.
type entry struct {
	hash          token.Hash
	user, uid, id string
	// groups are separated by commas.
	groups                  unique.Handle[string]
	issued, expires         unixTime
	minted, kubelet, ofUnit bool
	// hasID is true if the row has an id column.
	hasID bool
	// unended is true if no newline followed the row.
	unended bool
}

// unixTime is a time in microseconds, which reach from the zero time to any year in a file.
type unixTime int64

func unixTimeOf(t time.Time) unixTime { return unixTime(t.UnixMicro()) }

func (t unixTime) time() time.Time { return time.UnixMicro(int64(t)) }

// entryOf returns an entry whose text shares its memory with the whole file.
func entryOf(row tokenfile.Row, hash token.Hash) entry {
	return entry{
		hash: hash, user: row.User, uid: row.UID, id: row.TokenID(), groups: unique.Make(strings.Join(row.Groups, ",")),
		issued: unixTimeOf(row.Issued), expires: unixTimeOf(row.Expires),
		minted: row.Token.IsMuster(), ofUnit: row.Application() != "", hasID: row.ID != "",
		kubelet: row.Role == "kubelet" && strings.HasPrefix(row.User, tokenfile.NodeUserPrefix),
	}
}

// newEntry returns an entry with one copy of its text.
func newEntry(row tokenfile.Row, hash token.Hash) *entry {
	e := entryOf(row, hash)
	text := strings.Join([]string{e.user, e.uid, e.id}, "")
	e.user, text = text[:len(e.user)], text[len(e.user):]
	e.uid, e.id = text[:len(e.uid)], text[len(e.uid):]
	return &e
}

// describes reports whether e can stand for a row with its token. Most rows outlive a reload.
func (e *entry) describes(row tokenfile.Row) bool {
	other := entryOf(row, e.hash)
	other.unended = e.unended
	return *e == other
}

// couldBeCutTo reports whether row, which has no newline, is how the line of e
// would read if it were cut short. A nil entry had no line.
func (e *entry) couldBeCutTo(row *entry) bool {
	return e != nil && !e.unended && e.user == row.user && strings.HasPrefix(e.uid, row.uid) &&
		strings.HasPrefix(e.groups.Value(), row.groups.Value()) && row.expires <= e.expires
}

func (e *entry) identity() Identity {
	identity := Identity{User: e.user, UID: e.uid, TokenID: e.id}
	if groups := e.groups.Value(); groups != "" {
		identity.Groups = strings.Split(groups, ",")
	}
	return identity
}

// application is empty unless a unit holds the token.
func (e *entry) application() string {
	if !e.ofUnit {
		return ""
	}
	application, _, _ := strings.Cut(e.uid, "/")
	return application
}

// entries are sorted by hash. A map would be ten times the size, and a reload holds two.
type entries []*entry

// byHash sorts rows. Of two with one token, the later stands.
func byHash(rows []*entry) entries {
	sorted := entries(slices.Clone(rows))
	slices.SortFunc(sorted, func(a, b *entry) int { return compareHashes(a.hash, b.hash) })
	sorted = slices.CompactFunc(sorted, func(a, b *entry) bool { return a.hash == b.hash })
	for _, row := range rows {
		i, _ := sorted.search(row.hash)
		sorted[i] = row
	}
	return sorted
}

// find returns nil for an unknown token. As it goes by the hash, a near miss
// takes no longer than a wild guess.
func (es entries) find(hash token.Hash) *entry {
	if i, found := es.search(hash); found {
		return es[i]
	}
	return nil
}

func (es entries) search(hash token.Hash) (int, bool) {
	return slices.BinarySearchFunc(es, hash, func(e *entry, hash token.Hash) int { return compareHashes(e.hash, hash) })
}

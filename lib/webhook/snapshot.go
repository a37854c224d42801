package webhook

import (
	"cmp"
	"slices"
	"strings"
	"time"
	"unique"

	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/lib/tokenfile"
)

// entry is a row without its token.
type entry struct {
	Identity
	application     string
	issued, expires time.Time
	minted, kubelet bool
}

// snapshot is the tokens that stand at one moment. It never changes.
type snapshot struct {
	judge *Judge
	// Looking up a hash takes no longer for a near miss than for a wild guess.
	entries map[token.Hash]*entry
	// dead has the rows of the file that the judge refuses.
	dead     map[token.Hash]bool
	kubelets map[string]*entry // By uid.
}

// nextSnapshot decides which tokens stand, given those that stood before and
// the rows that the file holds now. A damaged file has no say.
func nextSnapshot(last map[token.Hash]*entry, judge *Judge, rows []tokenfile.Row, damaged bool) *snapshot {
	next := &snapshot{
		judge:   judge,
		entries: make(map[token.Hash]*entry, max(len(rows), len(judge.live))),
		dead:    map[token.Hash]bool{},
	}
	whole := 0 // Live rows that have their id column.
	for _, row := range rows {
		hash := row.Token.Hash()
		if judge.refuses(hash, row.TokenID(), row.Token.IsMuster()) {
			next.dead[hash] = true
			continue
		}
		known := last[hash]
		switch {
		case row.ID != "":
			whole++
		case known != nil && judge.isLive(known.TokenID):
			continue // The line was cut short, and could name someone else.
		}
		if known == nil || !known.describes(row) {
			known = newEntry(row)
		}
		next.entries[hash] = known
	}
	// A file that lacks a live token is stale or cut short, so what was known
	// of the live tokens is better than what it says.
	if damaged || whole < len(judge.live) {
		for hash, known := range last {
			if (damaged || judge.isLive(known.TokenID)) && !judge.refuses(hash, known.TokenID, known.minted) {
				next.entries[hash] = known
			}
		}
	}
	next.kubelets = newestKubelets(next.entries)
	return next
}

// newEntry copies the row's text, which shares its memory with the whole file.
func newEntry(row tokenfile.Row) *entry {
	e := &entry{
		Identity: Identity{
			User: strings.Clone(row.User), UID: strings.Clone(row.UID), TokenID: strings.Clone(row.TokenID()),
		},
		issued: row.Issued, expires: row.Expires, minted: row.Token.IsMuster(), kubelet: isKubelet(row),
	}
	e.application = e.UID[:len(row.Application())]
	for _, group := range row.Groups {
		e.Groups = append(e.Groups, unique.Make(group).Value())
	}
	return e
}

// describes reports whether e can stand for row. Most rows outlive a reload.
func (e *entry) describes(row tokenfile.Row) bool {
	return e.User == row.User && e.UID == row.UID && e.TokenID == row.TokenID() && slices.Equal(e.Groups, row.Groups) &&
		e.issued.Equal(row.Issued) && e.expires.Equal(row.Expires) &&
		e.application == row.Application() && e.kubelet == isKubelet(row)
}

func isKubelet(row tokenfile.Row) bool {
	return row.Role == "kubelet" && strings.HasPrefix(row.User, tokenfile.NodeUserPrefix)
}

// newestKubelets picks one row for each unit, which has two while its node is
// being renamed.
func newestKubelets(entries map[token.Hash]*entry) map[string]*entry {
	kubelets := map[string]*entry{}
	for _, e := range entries {
		if !e.kubelet {
			continue
		}
		other := kubelets[e.UID]
		if other == nil || cmp.Or(e.issued.Compare(other.issued), strings.Compare(e.User, other.User)) > 0 {
			kubelets[e.UID] = e
		}
	}
	return kubelets
}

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
	// unended is true if no newline followed the row.
	unended bool
}

// snapshot is the tokens that stand at one moment. It never changes.
type snapshot struct {
	judge *Judge
	// Looking up a hash takes no longer for a near miss than for a wild guess.
	entries map[token.Hash]*entry
	// dead has the rows of the file that the judge refuses.
	dead map[token.Hash]bool
	// cut has the rows that are refused because they seem to be cut short, each
	// with what was known of it, if anything.
	cut      map[token.Hash]*entry
	kubelets map[string]*entry // By uid.
	// remembered counts the entries that are not what the file says.
	remembered int
}

// nextSnapshot decides which tokens stand, given those that stood before and what the
// file holds now. A damaged file has no say.
func nextSnapshot(last *snapshot, judge *Judge, file tokenfile.File, damaged bool) *snapshot {
	next := &snapshot{
		judge:   judge,
		entries: make(map[token.Hash]*entry, max(len(file.Rows), len(judge.live))),
		dead:    map[token.Hash]bool{},
		cut:     map[token.Hash]*entry{},
	}
	whole := 0 // Live rows that have their id column.
	for i, row := range file.Rows {
		hash, ending := row.Token.Hash(), tokenfile.Ended
		if judge.refuses(hash, row.TokenID(), row.Token.IsMuster()) {
			next.dead[hash] = true
			continue
		}
		if i == len(file.Rows)-1 {
			ending = file.Ending
		}
		// With every row of Muster's in place, a further one was added by hand.
		if ending == tokenfile.LikelyCut && row.ID == "" && judge.guarded && whole >= len(judge.live) {
			ending = tokenfile.Unended
		}
		known := cmp.Or(last.entries[hash], last.cut[hash])
		switch {
		case known != nil && known.describes(row):
			next.entries[hash] = known
		case ending == tokenfile.LikelyCut, ending == tokenfile.Unended && known.couldBeCutTo(row), judge.hasLostID(row, hash, known):
			next.cut[hash] = known
			continue
		default:
			next.entries[hash] = newEntry(row, ending)
		}
		if row.ID != "" {
			whole++
		}
	}
	if damaged || whole < len(judge.live) {
		next.remember(last, damaged)
	}
	next.kubelets = newestKubelets(next.entries)
	return next
}

// remember restores the live tokens, or with all set every token that is not
// dead. A file that lacks a live token is stale or cut short, so what was known
// is better than what it says.
func (s *snapshot) remember(last *snapshot, all bool) {
	for hash, known := range last.entries {
		stands := (all || s.judge.isLive(known.TokenID)) && !s.judge.refuses(hash, known.TokenID, known.minted)
		if stands && s.entries[hash] != known {
			s.entries[hash] = known
			delete(s.cut, hash)
			s.remembered++
		}
	}
}

// hasLostID reports whether a row with no id column is one of the ledger's.
func (j *Judge) hasLostID(row tokenfile.Row, hash token.Hash, known *entry) bool {
	return row.ID == "" && (j.isLive(row.TokenID()) || j.adopted[hash] || known != nil && j.isLive(known.TokenID))
}

// couldBeCutTo reports whether row, which has no newline, is how the line of e
// would read if it were cut short. A nil entry had no line.
func (e *entry) couldBeCutTo(row tokenfile.Row) bool {
	return e != nil && !e.unended && e.User == row.User && strings.HasPrefix(e.UID, row.UID) &&
		strings.HasPrefix(strings.Join(e.Groups, ","), strings.Join(row.Groups, ",")) && !row.Expires.After(e.expires)
}

// newEntry copies the row's text, which shares its memory with the whole file.
func newEntry(row tokenfile.Row, ending tokenfile.Ending) *entry {
	e := &entry{
		Identity: Identity{
			User: strings.Clone(row.User), UID: strings.Clone(row.UID), TokenID: strings.Clone(row.TokenID()),
		},
		issued: row.Issued, expires: row.Expires, minted: row.Token.IsMuster(), kubelet: isKubelet(row),
		unended: ending != tokenfile.Ended,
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

package webhook

import (
	"cmp"
	"slices"

	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/lib/tokenfile"
)

// snapshot is the tokens that stand at one moment. It never changes.
type snapshot struct {
	judge   *Judge
	entries entries
	// dead has the rows of the file that the judge refuses.
	dead map[token.Hash]bool
	// cut has the rows that are refused because they seem to be cut short, each
	// with what was known of it, if anything.
	cut      map[token.Hash]*entry
	kubelets map[string]*entry // By uid.
	// remembered counts the entries that are not what the file says.
	remembered int
}

// known returns the entry that a token had, or nil.
func (s *snapshot) known(hash token.Hash) *entry { return cmp.Or(s.entries.find(hash), s.cut[hash]) }

// reading is a token file whose rows are held as entries, in the file's order.
type reading struct {
	tokenfile.File
	rows []*entry
}

// readRows takes from last the entries of the rows that have not changed.
func readRows(path string, last *snapshot) (reading, error) {
	var rows []*entry
	file, err := tokenfile.Scan(path, func(row tokenfile.Row) {
		hash := row.Token.Hash()
		e := last.known(hash)
		if e == nil || !e.describes(row) {
			e = newEntry(row, hash)
		}
		rows = append(rows, e)
	})
	if err != nil {
		return reading{}, err
	}
	return reading{file, rows}, nil
}

// nextSnapshot decides which tokens stand, given those that stood before and what the
// file holds now. A damaged file has no say.
func nextSnapshot(last *snapshot, judge *Judge, file reading, damaged bool) *snapshot {
	next := &snapshot{judge: judge, dead: map[token.Hash]bool{}, cut: map[token.Hash]*entry{}}
	whole := 0 // Live rows that have their id column.
	stands := func(row *entry, ending tokenfile.Ending) bool {
		// With every row of Muster's in place, a further one was added by hand.
		if ending == tokenfile.LikelyCut && !row.hasID && judge.guarded && whole >= len(judge.live) {
			ending = tokenfile.Unended
		}
		switch known := last.known(row.hash); {
		case judge.refuses(row.hash, row.id, row.minted):
			next.dead[row.hash] = true
			return false
		case row == known:
		case ending == tokenfile.LikelyCut, ending == tokenfile.Unended && known.couldBeCutTo(row), judge.hasLostID(row, known):
			next.cut[row.hash] = known
			return false
		default:
			row.unended = ending != tokenfile.Ended
		}
		if row.hasID {
			whole++
		}
		return true
	}
	if len(file.rows) > 0 {
		final := file.rows[len(file.rows)-1]
		next.entries = slices.DeleteFunc(byHash(file.rows), func(row *entry) bool { return row != final && !stands(row, tokenfile.Ended) })
		if !stands(final, file.Ending) {
			next.entries = slices.DeleteFunc(next.entries, func(row *entry) bool { return row == final })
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
	var restored []*entry
	for _, known := range last.entries {
		stands := (all || s.judge.isLive(known.id)) && !s.judge.refuses(known.hash, known.id, known.minted)
		if stands && s.entries.find(known.hash) != known {
			restored = append(restored, known)
			delete(s.cut, known.hash)
		}
	}
	if s.remembered = len(restored); s.remembered > 0 {
		s.entries = byHash(append(s.entries, restored...))
	}
}

// hasLostID reports whether a row with no id column is one of the ledger's.
func (j *Judge) hasLostID(row, known *entry) bool {
	return !row.hasID && (j.isLive(row.id) || j.adopted[row.hash] || known != nil && j.isLive(known.id))
}

// newestKubelets picks one row for each unit, which has two while its node is
// being renamed.
func newestKubelets(all entries) map[string]*entry {
	kubelets := map[string]*entry{}
	for _, e := range all {
		if !e.kubelet {
			continue
		}
		other := kubelets[e.uid]
		if other == nil || cmp.Or(cmp.Compare(e.issued, other.issued), cmp.Compare(e.user, other.user)) > 0 {
			kubelets[e.uid] = e
		}
	}
	return kubelets
}

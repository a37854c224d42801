package ledger

import (
	"crypto/sha256"
	"io/fs"
	"slices"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/sets"
	"github.com/muster-charm/muster/lib/tokenfile"
	"github.com/muster-charm/muster/lib/words"
)

// Where rows go that a rewrite of the token file would otherwise destroy.
const (
	unadoptedFile = host.TokenFile + ".unadopted"
	damagedFile   = host.TokenFile + ".damaged"
)

// addedByHand is the reason for a row's adoption.
const addedByHand = "added to the token file"

// edits is how a token file differs from what Muster last wrote there.
type edits struct {
	added []tokenfile.Row
	// deleted and altered are token ids. stale counts rows of dead tokens.
	deleted, altered []string
	stale            int
}

// findEdits compares a token file with the ledger that is about to be served.
// What the ledger itself has changed since the last write is no edit.
func findEdits(rows []tokenfile.Row, o Opened, next *identity.Ledger, omitted map[string]bool) edits {
	var e edits
	written := sets.Of(slices.Concat(o.Before.Live, o.dead))
	index := next.Index()
	inFile := make(map[identity.Stored]*tokenfile.Row, len(rows))
	for i, row := range rows {
		switch err := index.Adoptable(row.Token); {
		case err == nil:
			e.added = append(e.added, row)
		case errors.Is(err, identity.ErrKnown):
			inFile[identity.Stored{Value: row.Token}] = &rows[i]
		case !written[row.TokenID()]:
			e.stale++
		}
	}
	for r := range next.Records() {
		switch row := inFile[r.Value]; {
		case !written[r.ID()], omitted[r.ID()]:
		case row == nil:
			e.deleted = append(e.deleted, r.ID())
		case o.sealed == o.Before.Sealed && (row.User != r.User || row.UID != r.UID || !slices.Equal(row.Groups, r.Groups)):
			e.altered = append(e.altered, r.ID())
		}
	}
	return e
}

// asLastWritten reports whether the token file is known to have no edits.
func asLastWritten(u *reactive.Unit, o Opened) bool {
	data, err := tokenfile.ReadBytes(u.Host.Path(host.TokenFile))
	return err == nil && slices.Equal(fileDigest(data), o.Before.File)
}

// rescueEdits looks at a token file that is about to be rewritten. It saves
// what would be lost, tells the operator what is undone, and returns the rows
// that this unit is to adopt.
func (f Feature) rescueEdits(u *reactive.Unit, o Opened, next *identity.Ledger, omitted map[string]bool) ([]tokenfile.Row, error) {
	file, err := readOrSetAside(u)
	if err != nil {
		return nil, err
	}
	e := findEdits(file.Rows, o, next, omitted)
	switch {
	case len(e.deleted) > 0 && len(file.Rows) == 0:
		u.Notice("the token file was missing or damaged, and is rebuilt with the same tokens")
	case e.stale > 0:
		u.Notice("the token file was rolled back or copied in: %s, and the file is rebuilt", words.Count(e.stale, "dead token was left out", "dead tokens were left out"))
	case len(e.deleted) > 0:
		u.Notice("rows deleted from the token file are back (%s); to end a token, run revoke-tokens token-id=<id>", words.List(e.deleted, words.InStatus))
	}
	if len(e.altered) > 0 {
		u.Notice("rows changed in the token file are as they were (%s); to change a user, run revoke-tokens and user-create", words.List(e.altered, words.InStatus))
	}
	if e.added, err = soundAdditions(u, file, e, o); err != nil || len(e.added) == 0 {
		return nil, err
	}
	if err := model.Leading(u); reactive.Fatal(err) {
		return nil, err
	} else if err == nil || f.RowsTravel(u) {
		return e.added, nil
	}
	return nil, moveAside(u, e.added)
}

// soundAdditions returns the added rows that are fit to adopt. If any is not, it
// keeps a copy of the file.
func soundAdditions(u *reactive.Unit, file tokenfile.File, e edits, o Opened) (sound []tokenfile.Row, _ error) {
	written := sets.Of(o.Before.Live)
	var first *tokenfile.Problem
	for _, row := range e.added {
		isLast, id := row.Line == file.Rows[len(file.Rows)-1].Line, row.ID
		row.Role, row.ID = "", ""
		err := admit(row, maskOf(u))
		switch {
		case written[id]:
			err = errors.New("the row has the id of another token")
		case isLast && file.Ending != tokenfile.Ended && len(e.deleted) > 0:
			err = errors.New("the file was cut short inside the row")
		}
		if err == nil {
			sound = append(sound, row)
		} else if first == nil {
			first = &tokenfile.Problem{Line: row.Line, Cause: err.Error()}
		}
	}
	if first == nil {
		return sound, nil
	}
	return sound, keepDamaged(u, errors.New(first.String()))
}

func keepDamaged(u *reactive.Unit, fault error) error {
	data, err := tokenfile.ReadBytes(u.Host.Path(host.TokenFile))
	if err != nil {
		return err
	}
	u.Notice("the token file had a fault (%v); a copy is in %s", fault, damagedFile)
	_, err = u.Host.WriteFile(damagedFile, data, 0o600)
	return err
}

// readOrSetAside returns the rows that can be read, and keeps a file that has others.
func readOrSetAside(u *reactive.Unit) (tokenfile.File, error) {
	data, err := tokenfile.ReadBytes(u.Host.Path(host.TokenFile))
	if errors.Is(err, fs.ErrNotExist) {
		return tokenfile.File{}, nil
	} else if err != nil {
		u.Notice("%v; the file is now %s", err, damagedFile)
		return tokenfile.File{}, u.Host.Move(host.TokenFile, damagedFile)
	}
	file, err := tokenfile.Parse(data)
	if faults := file.Faults(); err == nil && len(faults) > 0 {
		err = errors.New(faults[0].String())
	}
	if err == nil {
		return file, nil
	}
	return file, keepDamaged(u, err)
}

// moveAside keeps rows that were added on a unit which cannot adopt them.
func moveAside(u *reactive.Unit, rows []tokenfile.Row) error {
	earlier, err := tokenfile.Read(u.Host.Path(unadoptedFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		if err := u.Host.Move(unadoptedFile, unadoptedFile+".damaged"); err != nil {
			return err
		}
	}
	kept := slices.DeleteFunc(earlier.Rows, func(old tokenfile.Row) bool {
		return slices.ContainsFunc(rows, func(row tokenfile.Row) bool { return row.Token == old.Token })
	})
	content, omitted := tokenfile.MarshalValid(append(kept, rows...))
	if len(omitted) > 0 {
		if err := keepDamaged(u, omitted[0].Cause); err != nil {
			return err
		}
	}
	u.Notice("only the leader adopts rows added to the token file, so they are moved to %s; copy that to the leader and run import-tokens", unadoptedFile)
	_, err = u.Host.WriteFile(unadoptedFile, content, 0o600)
	return err
}

func foreignTokens(rows []tokenfile.Row) []identity.Foreign {
	tokens := make([]identity.Foreign, len(rows))
	for i, row := range rows {
		subject := identity.Subject{User: row.User, UID: row.UID, Groups: row.Groups}
		tokens[i] = identity.Foreign{Value: row.Token, Subject: subject, Expires: row.Expires}
	}
	return tokens
}

func fileDigest(content []byte) []byte {
	sum := sha256.Sum256(content)
	return sum[:]
}

func adoptAddedRows(u *reactive.Unit, d *Draft) error {
	p, err := serving.Of(u)
	if err != nil || len(p.added) == 0 {
		return reactive.FatalOnly(err)
	}
	for i, err := range d.Adopt(foreignTokens(p.added), addedByHand) {
		if err != nil && !errors.Is(err, identity.ErrKnown) {
			u.Warn("line %d of the token file works on this unit only: %v", p.added[i].Line, err)
			break
		}
	}
	return nil
}

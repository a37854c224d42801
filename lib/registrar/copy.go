package registrar

import (
	"cmp"
	"encoding/json"
	"io/fs"
	"slices"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/claim"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/sets"
	"github.com/muster-charm/muster/lib/tokenfile"
)

// readCopy returns an empty copy if there is none.
func readCopy(path string) (saved claim.Copy, err error) {
	data, err := tokenfile.ReadBytes(path)
	if errors.Is(err, fs.ErrNotExist) {
		return saved, nil
	} else if err == nil && json.Unmarshal(data, &saved) != nil {
		return claim.Copy{}, errors.Errorf("cannot read %s: it is damaged", path)
	}
	return saved, err
}

func writeCopy(path string, c claim.Copy) error {
	data, err := json.Marshal(c)
	if err == nil {
		err = host.WriteAtomic(path, data, 0o600)
	}
	return errors.Annotate(err, "cannot keep the copy of joined nodes")
}

func (b *book) restore(saved claim.Copy) {
	b.synced = saved.Synced
	for _, m := range saved.Members {
		b.enrol(&m)
	}
	for _, d := range saved.Departed {
		b.departed[d.ID] = d
	}
}

func (b *book) copy() claim.Copy {
	c := claim.Copy{Synced: b.synced, Members: make([]claim.Member, 0, len(b.members))}
	for _, node := range sets.Sorted(b.members) {
		c.Members = append(c.Members, *b.members[node])
	}
	for _, d := range b.departed {
		c.Departed = append(c.Departed, d)
	}
	slices.SortFunc(c.Departed, func(a, b claim.Departure) int { return cmp.Or(a.Left.Compare(b.Left), cmp.Compare(a.ID, b.ID)) })
	for node, s := range b.claims {
		if !s.sound && b.members[node] == nil && !b.hasLeft(s.member) {
			c.Unverified = append(c.Unverified, s.member.ID)
		}
	}
	slices.Sort(c.Unverified)
	return c
}

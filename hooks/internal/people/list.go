package people

import (
	"slices"

	"github.com/muster-charm/muster/hooks/internal/ledger"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/listing"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/sets"
	"github.com/muster-charm/muster/lib/words"
)

// user is a name that some tokens log in as.
type user struct {
	name   string
	person bool
	tokens uint64
}

var userLayout = listing.Layout[user]{Columns: []listing.Column[user]{
	listing.Text("user", func(u user) string { return u.name }),
	listing.Text("kind", func(u user) string {
		if u.person {
			return "person"
		}
		return "cluster"
	}),
	listing.Number("tokens", func(u user) uint64 { return u.tokens }),
}}

type userListParams struct {
	Format string `json:"format"`
}

// userList answers as the stock charm does, unless it is given a format.
func userList(u *reactive.Unit, p userListParams) (reactive.Results, error) {
	format, err := listing.ParseFormat(p.Format)
	if err != nil {
		return nil, err
	}
	o, err := ledger.Open(u)
	if err != nil {
		return nil, err
	}
	if p.Format == "" {
		return reactive.Results{"users": userNames(o.Alive())}, nil
	}
	users := usersOf(o.Alive())
	for i := range users {
		users[i].name = ledger.HideTokens(u, users[i].name) // A long listing goes to a file too.
	}
	return userLayout.Results(u.Host, "users", users, format)
}

// usersOf puts people before the cluster's own users, which may be too many to show.
func usersOf(l *identity.Ledger) []user {
	byName := map[string]user{}
	for r := range l.Records() {
		known := byName[r.User]
		byName[r.User] = user{r.User, known.person || r.Holder.Kind == identity.Person, known.tokens + 1}
	}
	var people, others []user
	for _, name := range sets.Sorted(byName) {
		if u := byName[name]; u.person {
			people = append(people, u)
		} else {
			others = append(others, u)
		}
	}
	return slices.Concat(people, others)
}

func userNames(l *identity.Ledger) string {
	var names []string
	for _, u := range usersOf(l) {
		names = append(names, u.name)
	}
	return words.List(names, words.InResult)
}

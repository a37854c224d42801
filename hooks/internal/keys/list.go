package keys

import (
	"slices"
	"time"

	"github.com/muster-charm/muster/hooks/internal/ledger"
	"github.com/muster-charm/muster/lib/keyring"
	"github.com/muster-charm/muster/lib/listing"
	"github.com/muster-charm/muster/lib/reactive"
)

// row describes a key, and never holds it.
type row struct {
	name, id, state, waitingFor string
	created                     time.Time
}

var layout = listing.Layout[row]{Columns: []listing.Column[row]{
	listing.Text("name", func(r row) string { return r.name }),
	listing.Text("id", func(r row) string { return r.id }),
	listing.Text("state", func(r row) string { return r.state }),
	listing.Time("created", func(r row) time.Time { return r.created }),
	listing.Text("waiting-for", func(r row) string { return r.waitingFor }).OmitEmpty(),
}}

type listParams struct {
	Format string `json:"format"`
}

func listKeys(u *reactive.Unit, p listParams) (reactive.Results, error) {
	format, err := listing.ParseFormat(p.Format)
	if err != nil {
		return nil, err
	}
	o, err := ledger.Open(u)
	if err != nil {
		return nil, err
	}
	all, err := waits(u)
	if err != nil {
		return nil, err
	}
	waitingFor := map[keyring.Name]string{}
	for _, w := range all {
		waitingFor[w.Purpose] = w.For
	}
	var rows []row
	ring := o.Keys()
	for _, purpose := range keyring.Names() {
		// A dropped key is listed for as long as some unit may still trust it.
		for _, key := range slices.Concat(ring[purpose].Trusted(), ring[purpose].Rotation.Dropped) {
			r := row{name: string(purpose), id: key.ID, state: string(key.State), created: key.Created}
			if key.State != keyring.Retired {
				r.waitingFor = waitingFor[purpose]
			}
			rows = append(rows, r)
		}
	}
	text, err := layout.Render(rows, format)
	return reactive.Results{"keys": text}, err
}

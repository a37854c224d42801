package inventory

import (
	"io"
	"iter"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/listing"
	"github.com/muster-charm/muster/lib/reactive"
)

// saveListing writes the whole of a listing that was cut short where `juju scp`
// can fetch it, and says so in the results. A table there has a line for each row.
func saveListing[T any](u *reactive.Unit, results reactive.Results, name string, layout listing.Layout[T], format listing.Format, rows iter.Seq[T]) error {
	results["truncated"] = "true"
	r, w := io.Pipe()
	written := make(chan struct{})
	go func() {
		defer close(written)
		w.CloseWithError(layout.Write(w, rows, format))
	}()
	file := host.UbuntuHome + "/" + name + "." + string(format)
	err := u.Host.WriteFrom(file, r, 0o600)
	r.CloseWithError(err)
	<-written
	if err == nil {
		results["file"] = u.Host.Path(file)
	}
	return err
}

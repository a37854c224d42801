package listing

import (
	"io"
	"iter"
	"slices"
	"strconv"

	"github.com/muster-charm/muster/lib/host"
)

// Results returns an action's results: the rows under a key, and their count.
// If they do not all fit, it writes them to a file, and adds that and "truncated".
func (l Layout[T]) Results(h *host.Host, key string, rows []T, format Format) (map[string]string, error) {
	return l.ResultsOf(h, key, rows, slices.Values(rows), format)
}

// ResultsOf is Results for too many rows to hold. first must have them all, or
// more than fit in a result, and only those are counted. It ranges over all once at most.
func (l Layout[T]) ResultsOf(h *host.Host, key string, first []T, all iter.Seq[T], format Format) (map[string]string, error) {
	text, fitted, err := l.Fit(first, format, MaxBytes)
	if err != nil {
		return nil, err
	}
	results := map[string]string{key: text, "count": strconv.Itoa(len(first))}
	if fitted == len(first) {
		return results, nil
	}
	results["truncated"] = "true"
	file := host.UbuntuHome + "/" + key + "." + string(format) // Where `juju scp` can fetch it.
	r, w := io.Pipe()
	written := make(chan struct{})
	go func() {
		defer close(written)
		w.CloseWithError(l.write(w, slices.Values(first), all, format))
	}()
	err = h.WriteFrom(file, r, 0o600)
	r.CloseWithError(err)
	<-written
	if err == nil {
		results["file"] = h.Path(file)
	}
	return results, err
}

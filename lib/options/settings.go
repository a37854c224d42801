package options

import (
	"bytes"
	"maps"

	"github.com/muster-charm/muster/lib/sets"
)

// Only returns the values of some options.
func (raw Raw) Only(names ...string) Kept {
	all, some := valuesOf(raw), Kept{}
	for _, name := range names {
		some[name] = all[name]
	}
	return some
}

// With returns the options with some values replaced.
func (raw Raw) With(some Kept) Raw {
	all := valuesOf(raw)
	maps.Copy(all, some)
	return all.raw()
}

// ChangedFrom returns the sorted names of the options that had another value in earlier.
func (k Kept) ChangedFrom(earlier Kept) (names []string) {
	for _, name := range sets.Sorted(k) {
		if earlier[name] != nil && !bytes.Equal(k[name], earlier[name]) {
			names = append(names, name)
		}
	}
	return names
}

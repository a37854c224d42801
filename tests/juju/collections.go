package juju

import (
	"cmp"
	"maps"
	"slices"

	"github.com/muster-charm/muster/lib/hooktool"
)

// Bag is a databag, or the content of a secret.
type Bag = hooktool.Bag

// versioned is a bag as the controller stores it. A write replaces the map, so
// caches and snapshots can share it.
type versioned struct {
	bag     Bag
	version int
}

// replace reports whether bag differs from what was stored.
func (v *versioned) replace(bag Bag) bool {
	if maps.Equal(v.bag, bag) {
		return false
	}
	v.bag = bag
	v.version++
	return true
}

// merged returns a copy of bag with update applied; an empty value deletes.
func merged(bag, update Bag) Bag {
	result := make(Bag, len(bag)+len(update))
	maps.Copy(result, bag)
	for key, value := range update {
		if value == "" {
			delete(result, key)
		} else {
			result[key] = value
		}
	}
	return result
}

func sortedKeys[M ~map[K]V, K cmp.Ordered, V any](m M) []K { return slices.Sorted(maps.Keys(m)) }

func sortedValues[K cmp.Ordered, V any](m map[K]V) []V {
	values := make([]V, 0, len(m))
	for _, key := range sortedKeys(m) {
		values = append(values, m[key])
	}
	return values
}

// without returns a new slice, so a caller that ranges over the old is safe.
func without[T comparable](list []T, item T) []T {
	return slices.DeleteFunc(slices.Clone(list), func(other T) bool { return other == item })
}

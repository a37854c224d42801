// Package sets has the two helpers for maps that the standard library lacks.
package sets

import (
	"cmp"
	"maps"
	"slices"
)

// Of returns the set of some items.
func Of[T comparable](items []T) map[T]bool {
	set := make(map[T]bool, len(items))
	for _, item := range items {
		set[item] = true
	}
	return set
}

// Sorted returns a map's keys in order.
func Sorted[K cmp.Ordered, V any](m map[K]V) []K { return slices.Sorted(maps.Keys(m)) }

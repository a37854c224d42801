package kube

import (
	"cmp"
	"reflect"
	"slices"
)

// Memory keeps what a client has applied from one hook to the next: for each
// set, the digest of each object by its path. The cluster itself keeps no trace
// of an object that someone has deleted, or replaced whole.
type Memory interface {
	Recall(set string) map[string]string
	Keep(set string, digests map[string]string)
}

type noMemory struct{}

func (noMemory) Recall(string) map[string]string { return nil }
func (noMemory) Keep(string, map[string]string)  {}

// undidEdit reports whether applying want, which turned live into after, undid
// what someone had done since Muster applied the remembered digest.
func undidEdit(live, want, after Object, remembered string) bool {
	switch last := cmp.Or(live.Annotations[digestAnnotation], remembered); {
	case last == "":
		return false // It is new to Muster.
	case !live.Exists():
		return true
	case last == want.Annotations[digestAnnotation]:
		return !sameContent(live, after)
	}
	// Muster has a change of its own, so only the fields' managers can tell.
	return !stillOwned(live, want) && slices.ContainsFunc(managersOf(live), func(before manager) bool {
		kept := func(m manager) bool { return m.Name == before.Name && reflect.DeepEqual(m.Fields, before.Fields) }
		return !before.isMuster() && before.Subresource == "" && !slices.ContainsFunc(managersOf(after), kept)
	})
}

// sameContent compares two live objects, but for their metadata and status.
func sameContent(a, b Object) bool {
	content := func(o Object) (whole tree) {
		_ = o.Decode(&whole) // It was read from JSON.
		for _, key := range []string{"apiVersion", "kind", "metadata", "status"} {
			delete(whole, key)
		}
		return whole
	}
	return reflect.DeepEqual(content(a), content(b))
}

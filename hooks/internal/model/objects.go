package model

import (
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/kube"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/state"
)

// Ensure keeps a set of Muster's objects. When that undoes someone's edit or
// deletion, the status says so, and what to do instead.
func Ensure(u *reactive.Unit, client *kube.Client, set kube.Set, instead string) error {
	set.Undone = func(edited kube.Object) { NoticeUndone(u, edited, instead) }
	return client.Ensure(u.Context(), set)
}

// NoticeUndone tells of an edit that has been undone, and keeps the edited object.
func NoticeUndone(u *reactive.Unit, edited kube.Object, instead string) {
	if !edited.Exists() {
		u.Notice("made the deleted %s again: %s", edited, instead)
		return
	}
	u.Notice("undid an edit to %s: %s", edited, instead)
	if err := state.Named[kube.Object]("undone/"+edited.Kind+"."+edited.Name+".json").Save(u.Host, edited); err != nil {
		u.Warn("%v", err)
	}
}

// appliedObjects is a kube.Memory on the unit's disk.
type appliedObjects struct{ host *host.Host }

func (appliedObjects) record(set string) state.Record[map[string]string] {
	return state.Named[map[string]string]("objects/" + set + ".json")
}

func (a appliedObjects) Recall(set string) map[string]string { return a.record(set).Get(a.host) }

// Keep holds up no object for a full disk: all that is then lost is a notice.
func (a appliedObjects) Keep(set string, digests map[string]string) {
	if len(digests) == 0 {
		_ = a.record(set).Clear(a.host)
	} else {
		_ = a.record(set).Save(a.host, digests)
	}
}

// Package model is what Juju says now: the hook, the options, the peers and the
// relations. It only reads.
package model

import (
	"cmp"

	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/state"
)

// DyingMark holds the name of a unit that has seen itself depart.
var DyingMark = state.Named[string]("dying")

// IsLeader is met on the leader, even one that is being removed.
func IsLeader(u *reactive.Unit) error {
	leader, err := u.Juju.IsLeader()
	return cmp.Or(err, SkipUnless(leader))
}

// IsFollower is met on every other unit.
func IsFollower(u *reactive.Unit) error {
	leader, err := u.Juju.IsLeader()
	return cmp.Or(err, SkipUnless(!leader))
}

// Staying is met until this unit has seen itself depart.
func Staying(u *reactive.Unit) error {
	marked, err := markedDying(u)
	return cmp.Or(err, SkipUnless(u.Env.DepartingUnit != u.Env.Unit && !marked))
}

var markedDying = reactive.Fact(func(u *reactive.Unit) (bool, error) { return DyingMark.Get(u.Host) == u.Env.Unit, nil })

// Leading is met on a leader that is staying. A dying leader is still the
// leader, and sees every healthy unit leave.
var Leading = reactive.All(IsLeader, Staying)

// HasFile is met while there is something at a path.
func HasFile(file string) reactive.Condition {
	return func(u *reactive.Unit) error { return SkipUnless(u.Host.Exists(file)) }
}

// SkipUnless gives a condition's answer for something that is no news when false.
func SkipUnless(met bool) error {
	if !met {
		return reactive.Skip
	}
	return nil
}

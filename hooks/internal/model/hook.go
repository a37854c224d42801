package model

import (
	"strings"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/reactive"
)

// AboutWorkers reports whether the hook is for a relation on which units ask for tokens.
func AboutWorkers(env hooktool.Env) bool { return identity.Kind(env.Relation.Endpoint).Published() }

// AboutTokens reports whether the hook is one of those that each join, departure
// and rotation brings.
func AboutTokens(env hooktool.Env) bool {
	return AboutWorkers(env) || env.Relation.Endpoint == peerEndpoint || env.SecretID != ""
}

// InRelationHook reports whether the hook is for an event, such as "departed", on any relation.
func InRelationHook(u *reactive.Unit, event string) bool {
	return strings.HasSuffix(u.Env.Hook, "-relation-"+event)
}

// IsIdle reports whether this unit has handled every event. Juju runs
// update-status only then, but juju exec jumps the queue.
func IsIdle(u *reactive.Unit) bool { return u.Env.Queued && u.Env.Hook == "update-status" }

// CharmMayHaveChanged reports whether the hook can follow a new charm or
// resource. A forced refresh skips upgrade-charm, but not config-changed.
func CharmMayHaveChanged(u *reactive.Unit) bool {
	return u.Env.Hook == "install" || u.Env.Hook == "upgrade-charm" || u.Env.Hook == "config-changed"
}

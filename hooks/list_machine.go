package hooks

import "muster/lib/reactive"

var machineHandlers, removalHandlers []reactive.Handler

var machineActions []reactive.Action

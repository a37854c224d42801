package hooks

import "muster/lib/reactive"

var clusterHandlers []reactive.Handler

var clusterActions []reactive.Action

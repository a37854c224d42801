package hooks

import "muster/lib/reactive"

var takeoverFirst, takeoverLast []reactive.Handler

var takeoverActions []reactive.Action

func inheritFromStock(*reactive.Unit, *leading) error { return nil }

package hooks

import "muster/lib/reactive"

var relationRequests, relationOffers []reactive.Handler

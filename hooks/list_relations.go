package hooks

import "muster/lib/reactive"

// relationRequests ask for what the services need, and say what is missing.
var relationRequests = []reactive.Handler{
	requestBalancers,
	requestCertificates,
	checkCertificates,
	checkEtcd,
	offerRuntime,
	rememberSubordinates,
}

// relationOffers tell other charms about the services, once those have had their turn.
var relationOffers = []reactive.Handler{
	offerCNI,
	chooseCNI,
	checkBalancers,
	checkDNSProvider,
	announceAPIServer,
	planKubeControl,
	offerKubeControl,
	offerMetrics,
	noteUnsupported,
}

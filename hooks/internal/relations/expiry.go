package relations

import (
	"io/fs"
	"time"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/certs"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/relation/etcd"
	"github.com/muster-charm/muster/lib/relation/tlscerts"
)

// expiryWarning leaves time for a change to go through a company's CA.
const expiryWarning = 30 * 24 * time.Hour

// checkExpiry looks at the files, since those are what the services use.
func checkExpiry(u *reactive.Unit) error {
	for _, file := range host.Certificates() {
		text, err := u.Host.ReadFile(file)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return errors.Annotate(err, "cannot read a certificate")
		}
		end, err := certs.Expiry(text)
		if err != nil {
			return errors.Annotatef(err, "cannot read %s", file)
		}
		endpoint := tlscerts.Endpoint
		if file == host.EtcdCA || file == host.EtcdCert {
			endpoint = etcd.Endpoint
		}
		when, cure := end.UTC().Format(time.DateOnly), "have the charm on the "+endpoint+" relation renew it"
		switch left := end.Sub(u.Now()); {
		case left < 0:
			u.Report(reactive.Blocked("certificate %s expired on %s: %s", file, when, cure))
		case left <= expiryWarning:
			u.Warn("certificate %s expires on %s: %s", file, when, cure)
		}
	}
	return nil
}

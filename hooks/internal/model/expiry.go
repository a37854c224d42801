package model

import (
	"fmt"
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

// Expiry is the end of a certificate, which is near or Past.
type Expiry struct {
	Cause, Cure string
	Past        bool
}

// Expiring looks at the files as they are now, since those are what the services use.
func Expiring(u *reactive.Unit) (expiring []Expiry, err error) {
	for _, file := range host.Certificates() {
		text, err := u.Host.ReadFile(file)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, errors.Annotate(err, "cannot read a certificate")
		}
		end, err := certs.Expiry(text)
		if err != nil {
			return nil, errors.Annotatef(err, "cannot read %s", file)
		}
		left := end.Sub(u.Now())
		if left > expiryWarning {
			continue
		}
		endpoint, ends := tlscerts.Endpoint, "expires"
		if file == host.EtcdCA || file == host.EtcdCert {
			endpoint = etcd.Endpoint
		}
		if left < 0 {
			ends = "expired"
		}
		expiring = append(expiring, Expiry{
			Cause: fmt.Sprintf("certificate %s %s on %s", file, ends, end.UTC().Format(time.DateOnly)),
			Cure:  "have the charm on the " + endpoint + " relation renew it",
			Past:  left < 0,
		})
	}
	return expiring, nil
}

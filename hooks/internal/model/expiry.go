package model

import (
	"fmt"
	"io/fs"
	"time"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/certs"
	"github.com/muster-charm/muster/lib/component"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/relation/etcd"
	"github.com/muster-charm/muster/lib/relation/tlscerts"
	"github.com/muster-charm/muster/lib/sets"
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
	note := func(file string, end time.Time, cure string) {
		left, ends := end.Sub(u.Now()), "expires"
		if left < 0 {
			ends = "expired"
		}
		if left <= expiryWarning {
			expiring = append(expiring, Expiry{fmt.Sprintf("certificate %s %s on %s", file, ends, end.UTC().Format(time.DateOnly)), cure, left < 0})
		}
	}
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
		endpoint := tlscerts.Endpoint
		if file == host.EtcdCA || file == host.EtcdCert {
			endpoint = etcd.Endpoint
		}
		note(file, end, "have the charm on the "+endpoint+" relation renew it")
	}
	o, err := Options(u)
	named := component.NamedCertificates(o.APIServerArgs)
	for _, file := range sets.Sorted(named) {
		if end, err := certs.Expiry(named[file]); err == nil { // The API server refuses any other.
			note(file, end, "replace the file, which api-extra-args names")
		}
	}
	return expiring, reactive.FatalOnly(err)
}

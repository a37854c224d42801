package takeover

import (
	"os"
	"time"

	"github.com/muster-charm/muster/lib/certs"
	"github.com/muster-charm/muster/lib/component"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/options"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/sets"
	"github.com/muster-charm/muster/lib/state"
	"github.com/muster-charm/muster/lib/words"
)

// remindFor is how long the status names those whose certificates stop working.
const remindFor = 7 * 24 * time.Hour

// endedLogins are the users of certificates in the audit log that the takeover found.
type endedLogins struct {
	Users []string  `json:"users"`
	Found time.Time `json:"found"`
}

var loginsRecord = state.Named[endedLogins]("certificate-logins.json")

// nameCertificateLogins runs before this unit's API server stops taking the
// shared CA's certificates as logins, and says who used one.
func nameCertificateLogins(u *reactive.Unit, o options.Cluster) error {
	if _, own := o.APIServerArgs["client-ca-file"]; own {
		return nil
	}
	if !loginsRecord.Exists(u.Host) && (mark.Exists(u.Host) || component.TrustsSharedCA(u.Host)) {
		if err := loginsRecord.Save(u.Host, endedLogins{Users: certificateUsers(u.Host), Found: u.Now()}); err != nil {
			return err
		}
	}
	if ended := loginsRecord.Get(u.Host); len(ended.Users) > 0 && u.Now().Sub(ended.Found) < remindFor {
		u.Warn("certificates no longer log in as %s: use user-create, or set api-extra-args client-ca-file=%s",
			words.List(ended.Users, words.InStatus), host.CACert)
	}
	return nil
}

// certificateUsers knows of nobody where auditing is off.
func certificateUsers(h *host.Host) []string {
	file, err := os.Open(h.Path(host.APIAuditLog))
	if err != nil {
		return nil
	}
	defer file.Close()
	last, _ := certs.Logins(file)
	return sets.Sorted(last)
}

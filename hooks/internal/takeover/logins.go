package takeover

import (
	"io/fs"
	"os"
	"time"

	"github.com/juju/errors"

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
	Users []string `json:"users"`
	// Unknown says why the log could not tell.
	Unknown string    `json:"unknown,omitempty"`
	Found   time.Time `json:"found"`
}

var loginsRecord = state.Named[endedLogins]("certificate-logins.json")

// nameCertificateLogins runs before this unit's API server stops taking the
// shared CA's certificates as logins, and says who used one.
func nameCertificateLogins(u *reactive.Unit, o options.Cluster) error {
	if _, own := o.APIServerArgs["client-ca-file"]; own {
		return nil
	}
	if !loginsRecord.Exists(u.Host) && (mark.Exists(u.Host) || component.TrustsSharedCA(u.Host)) {
		if err := loginsRecord.Save(u.Host, findLogins(u.Host.Path(host.APIAuditLog), u.Now())); err != nil {
			return err
		}
	}
	if ended := loginsRecord.Get(u.Host); ended.who() != "" && u.Now().Sub(ended.Found) < remindFor {
		u.Warn("certificates no longer log in as %s: use user-create, or set api-extra-args client-ca-file=%s", ended.who(), host.CACert)
	}
	return nil
}

func (e endedLogins) who() string {
	if e.Unknown != "" {
		return "whoever used one (" + e.Unknown + ")"
	}
	return words.List(e.Users, words.InStatus)
}

// findLogins knows of nobody where auditing is off.
func findLogins(auditLog string, now time.Time) endedLogins {
	file, err := os.Open(auditLog)
	if errors.Is(err, fs.ErrNotExist) {
		return endedLogins{Found: now}
	} else if err != nil {
		return endedLogins{Unknown: err.Error(), Found: now}
	}
	defer file.Close()
	last, err := certs.Logins(file)
	if err != nil {
		return endedLogins{Unknown: err.Error(), Found: now}
	}
	return endedLogins{Users: sets.Sorted(last), Found: now}
}

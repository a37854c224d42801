package certs

import (
	"bufio"
	"encoding/json"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/juju/errors"
)

// longestEvent is above the API server's own limit on a request's body, twice over.
const longestEvent = 16 << 20

// auditEvent is the part of a line of the API server's audit log that says who called.
type auditEvent struct {
	At   time.Time `json:"requestReceivedTimestamp"`
	User struct {
		Name   string   `json:"username"`
		UID    string   `json:"uid"`
		Groups []string `json:"groups"`
		Extra  struct {
			Credential []string `json:"authentication.kubernetes.io/credential-id"`
		} `json:"extra"`
	} `json:"user"`
}

// byCertificate has to go by the missing uid before Kubernetes 1.32, which
// names no credential. A login through OIDC has no uid either.
func (e auditEvent) byCertificate() bool {
	if ids := e.User.Extra.Credential; len(ids) > 0 {
		return strings.HasPrefix(ids[0], "X509")
	}
	return e.User.UID == "" && slices.Contains(e.User.Groups, "system:authenticated")
}

// Logins reads an API server's audit log, and returns when each user last logged
// in with a client certificate. It passes over lines that are cut short.
func Logins(auditLog io.Reader) (map[string]time.Time, error) {
	last, events := map[string]time.Time{}, 0
	lines := bufio.NewScanner(auditLog)
	lines.Buffer(nil, longestEvent)
	for lines.Scan() {
		var e auditEvent
		if json.Unmarshal(lines.Bytes(), &e) != nil || e.At.IsZero() {
			continue
		}
		events++
		if e.byCertificate() && e.At.After(last[e.User.Name]) {
			last[e.User.Name] = e.At
		}
	}
	if err := lines.Err(); err != nil {
		return nil, errors.Annotate(err, "cannot read the audit log")
	}
	if events == 0 {
		return nil, errors.New("cannot read the audit log: no line is an audit event in JSON")
	}
	return last, nil
}

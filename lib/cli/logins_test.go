package cli_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestLoginsNamesOnlyThoseWhoUsedACertificate(t *testing.T) {
	event := func(day int, user string) string {
		return fmt.Sprintf(`{"requestReceivedTimestamp":"2026-03-0%dT09:00:00.000000Z","user":{"groups":["system:authenticated"],%s}}`+"\n", day, user)
	}
	const credential = `"extra":{"authentication.kubernetes.io/credential-id":`
	log := event(2, `"username":"ann",`+credential+`["X509SHA256=ab"]}`) +
		event(1, `"username":"ann",`+credential+`["X509SHA256=ab"]}`) +
		event(3, `"username":"before-1.32"`) +
		event(3, `"username":"by-token","uid":"by-token"`) +
		event(3, `"username":"by-oidc",`+credential+`["JTI=1"]}`) +
		`{"requestReceivedTimestamp":"2026-03-03T09:00:00Z","user":{}}` + "\n" +
		`{"requestReceivedTimestamp":"2026-03-0`
	want := `"ann", last at 2026-03-02T09:00:00Z
"before-1.32", last at 2026-03-03T09:00:00Z
2 users logged in with a certificate
`
	assert.Equal(t, outcome{out: want}, run(t, log, "logins"))
	assert.Equal(t, outcome{out: "user,last-login\nann,2026-03-02T09:00:00Z\nbefore-1.32,2026-03-03T09:00:00Z\n"}, run(t, log, "logins", "--format=csv"))

	for _, other := range []string{"", "not an audit log\n"} {
		got := run(t, other, "logins")
		assert.Equal(t, 1, got.code)
		assert.Contains(t, got.errOut, "no line is an audit event")
	}
}

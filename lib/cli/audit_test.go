package cli_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/audit"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/identity"
)

func TestAuditFiltersATrailAndChecksIt(t *testing.T) {
	path := onAUnit(t).Path(host.AuditFile)
	assert.Contains(t, run(t, "", "audit").errOut, "run this on a control-plane unit")
	var events []identity.Event
	for i, holder := range []string{"ann", "=bob", "eve"} {
		events = append(events, identity.Event{
			Time: time.Date(2026, 3, 2+i, 23, 59, 59, 0, time.UTC), Generation: 1, Action: identity.Issued, Holder: holder, Reason: "created",
			Task: identity.Task{Name: "user-create", ID: "7"}, Tokens: []identity.Mention{{ID: "0123456789ab", Role: identity.User, User: holder, Groups: []string{"a", "b"}}},
		})
	}
	head, err := audit.At(path).Append(audit.News{Generation: 1, Events: events})
	require.NoError(t, err)

	want := outcome{out: `time,generation,event,token-id,holder,role,reason,user,groups,expires,action,action-id
2026-03-03T23:59:59Z,1,issued,0123456789ab,'=bob,user,created,'=bob,"a,b",,user-create,7
`}
	assert.Equal(t, want, run(t, "", "audit", "--since", "2026-03-03", "--until", "2026-03-03", "--format", "csv"))
	assert.Equal(t, want, run(t, "", "audit", path, "--holder", "=bob", "--format", "csv", "--head", string(head)))
	for message, args := range map[string][]string{
		"such as 2026-03-04": {"--since", "3/4/26"},
		"never an argument":  {"--until", liveToken},
		"the 32 hex digits":  {"--head", "abc"},
		"not a folder":       {t.TempDir()},
		"no such file":       {path + ".7"},
		"no line has the":    {"--head", strings.Repeat("0", 32)},
	} {
		got := run(t, "", append([]string{"audit"}, args...)...)
		assert.NotZero(t, got.code, message)
		assert.Contains(t, got.errOut, message)
	}

	text, err := os.ReadFile(path)
	require.NoError(t, err)
	got := run(t, "", "audit", tokenFile(t, strings.ReplaceAll(string(text), "=bob", "nobody")))
	assert.Equal(t, 1, got.code)
	assert.Contains(t, got.errOut, ":2 was altered")
	assert.Equal(t, 4, strings.Count(got.out, "\n"))
}

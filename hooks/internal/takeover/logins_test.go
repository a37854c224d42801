package takeover

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnAuditLogThatCannotBeReadIsNoProofOfNoLogins(t *testing.T) {
	log := filepath.Join(t.TempDir(), "audit.log")
	assert.Empty(t, findLogins(log, time.Now()).who(), "auditing is off")

	require.NoError(t, os.WriteFile(log, []byte("2026-03-01T09:00:00Z AUDIT: user=\"ann\"\n"), 0o600))
	assert.Equal(t, "whoever used one (cannot read the audit log: no line is an audit event in JSON)", findLogins(log, time.Now()).who())
}

package audit_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/audit"
	"github.com/muster-charm/muster/lib/identity"
)

func revocation(generation uint64, reason string) []identity.Event {
	return []identity.Event{{
		Time: time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC), Generation: generation, Action: identity.Revoked, Holder: "vm/0", Reason: reason,
		Tokens: []identity.Mention{{ID: "0123456789ab", Role: identity.Kubelet}, {ID: "ba9876543210", Role: identity.Proxy}},
	}}
}

func TestEachTokenGetsOneLine(t *testing.T) {
	trail := audit.Trail{Path: filepath.Join(t.TempDir(), "new", "audit.jsonl"), MaxBytes: 1000, Backups: 1}
	require.NoError(t, trail.Append(nil))
	require.NoFileExists(t, trail.Path)

	require.NoError(t, trail.Append(revocation(7, "lost\n\"laptop\"")))
	data, err := os.ReadFile(trail.Path)
	require.NoError(t, err)
	lines := strings.Split(strings.TrimSpace(string(data)), "\n")
	require.Len(t, lines, 2)
	assert.JSONEq(t, `{"time": "2030-01-02T03:04:05Z", "generation": 7, "event": "revoked", "token-id": "0123456789ab",
		"holder": "vm/0", "role": "kubelet", "reason": "lost\n\"laptop\""}`, lines[0])
	info, err := os.Stat(trail.Path)
	require.NoError(t, err)
	assert.EqualValues(t, 0o600, info.Mode().Perm())
}

func TestTrailRotatesBySizeAndKeepsTheNewest(t *testing.T) {
	dir := t.TempDir()
	trail := audit.Trail{Path: filepath.Join(dir, "audit.jsonl"), MaxBytes: 400, Backups: 2}
	for generation := range uint64(5) {
		require.NoError(t, trail.Append(revocation(generation, "test")))
	}
	files, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Len(t, files, 3)
	for name, generation := range map[string]string{"audit.jsonl": "4", "audit.jsonl.1": "3", "audit.jsonl.2": "2"} {
		data, err := os.ReadFile(filepath.Join(dir, name))
		require.NoError(t, err)
		assert.Equal(t, 2, strings.Count(string(data), `"generation":`+generation), name)
	}
}

package webhook

import (
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/token"
)

func TestAWriteThatLeavesTheSameStampIsSeen(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	loads := 0
	content := watch(func(string) (string, error) {
		loads++
		data, err := os.ReadFile(path)
		return string(data), err
	}, path)
	require.NoError(t, os.WriteFile(path, []byte("old"), 0o600))
	require.Equal(t, "old", content.get())

	// This is the version that a coarse clock leaves after two quick writes.
	oldChecksum := checksum(content.paths)
	require.NoError(t, os.WriteFile(path, []byte("new"), 0o600))
	content.current.Store(&version[string]{value: "old", stamps: []stamp{stampOf(path)}, racy: true, checksum: oldChecksum})
	assert.Equal(t, "new", content.get())

	assert.Eventually(t, func() bool { return content.get() == "new" && !content.current.Load().racy }, time.Minute, time.Millisecond)
	assert.Equal(t, 2, loads, "to confirm a version does not load it again")
}

func TestALoadThatHangsHoldsUpNoCaller(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	release := make(chan struct{})
	content := watch(func(last string) (string, error) {
		if last == "" {
			return "old", nil
		}
		<-release
		return "new", nil
	}, path)
	content.patience = time.Millisecond
	require.Equal(t, "old", content.get())

	require.NoError(t, os.WriteFile(path, nil, 0o600))
	for range 3 {
		value, err := content.look()
		assert.Equal(t, "old", value)
		assert.ErrorContains(t, err, "it is taking over")
	}
	close(release)
	assert.Eventually(t, func() bool {
		value, err := content.look()
		return value == "new" && err == nil
	}, time.Minute, time.Millisecond)
}

func TestAStatThatHangsHoldsUpNoReviewNorRevocation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		config := StoreConfig{TokenFile: filepath.Join(dir, "tokens.csv"), RevokedFiles: []string{filepath.Join(dir, "revoked")}}
		const tok = token.Value("k3Jd8sPq0zX7vB2n")
		require.NoError(t, os.WriteFile(config.TokenFile, []byte(tok.Reveal()+",ann,1\n"), 0o600))
		store := NewStore(config)
		outcome := func() result { _, outcome := store.review(tok); return outcome }
		require.Equal(t, accepted, outcome())

		release := make(chan struct{})
		store.tokens.stat = func(path string) stamp {
			<-release
			return stampOf(path)
		}
		began := time.Now()
		assert.Equal(t, accepted, outcome())
		require.NoError(t, NewRevocations(nil, []token.Hash{tok.Hash()}).AddTo(config.RevokedFiles[0]))
		assert.Equal(t, revoked, outcome())
		assert.ErrorContains(t, store.Stale(), "it is taking over")
		assert.Equal(t, loadPatience, time.Since(began), "only the first review waits")

		close(release)
		synctest.Wait()
		assert.NoError(t, store.Stale())
	})
}

package webhook

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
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

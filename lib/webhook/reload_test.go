package webhook

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/token"
)

func TestAReloadThatAHookOvertakesIsNoFailure(t *testing.T) {
	dir := t.TempDir()
	config := StoreConfig{TokenFile: filepath.Join(dir, "tokens.csv"), GuardFile: filepath.Join(dir, "guard.json")}
	serve := func(ids ...string) {
		var guard Guard
		var rows string
		for _, id := range ids {
			guard.Live = append(guard.Live, LiveToken{ID: id, State: "active"})
			rows += "muster_" + id + "_secret,ann,u1,dev,user," + id + ",2026-01-02T03:04:05Z,\n"
		}
		assert.NoError(t, os.WriteFile(config.GuardFile, guard.Marshal(), 0o600))
		assert.NoError(t, os.WriteFile(config.TokenFile, []byte(rows), 0o600))
	}
	const kept, retired = "aaaaaaaaaaaa", "bbbbbbbbbbbb"
	serve(kept, retired)
	s := NewStore(config)
	before, err := s.reload(nil)
	require.NoError(t, err)

	// The hook writes both files between the reading of the guard and that of the tokens.
	readGuard := s.judge
	s.judge = watch(func(*Judge) (*Judge, error) {
		defer serve(kept)
		return readGuard.look()
	}, config.GuardFile)
	_, err = s.reload(before)
	require.NoError(t, err)

	s.judge = readGuard
	_, accepted := s.Authenticate(token.Value("muster_" + retired + "_secret"))
	assert.False(t, accepted)
}

func TestTheLaterOfTwoRowsWithOneTokenStands(t *testing.T) {
	config := StoreConfig{TokenFile: filepath.Join(t.TempDir(), "tokens.csv")}
	const tok = "k3Jd8sPq0zX7vB2n"
	s := NewStore(config)
	for _, c := range []struct{ rows, want string }{
		{tok + ",ann,1\n" + tok + ",bob,2\n", "bob"},
		{tok + ",bob,2\n" + tok + ",ann,1\n", "ann"},
	} {
		require.NoError(t, os.WriteFile(config.TokenFile, []byte(c.rows), 0o600))
		who, _ := s.Authenticate(tok)
		assert.Equal(t, c.want, who.User)
	}
}

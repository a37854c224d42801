package state_test

import (
	"io/fs"
	"testing"

	"github.com/juju/errors"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/state"
)

func TestARecordIsSavedLoadedAndCleared(t *testing.T) {
	h, record := &host.Host{Root: t.TempDir()}, state.Named[map[string]int]("counts.json")
	_, err := record.Load(h)
	require.ErrorIs(t, err, fs.ErrNotExist)

	require.NoError(t, record.Save(h, map[string]int{"a": 1}))
	assert.True(t, h.Holds(record.Path, []byte(`{"a":1}`), 0o600))
	assert.Equal(t, map[string]int{"a": 1}, record.Get(h))

	require.NoError(t, record.Clear(h))
	assert.False(t, record.Exists(h))
}

func TestADamagedRecordGivesNoPartOfItself(t *testing.T) {
	h, record := &host.Host{Root: t.TempDir()}, state.Named[map[string]int]("counts.json")
	_, err := h.WriteFile(record.Path, []byte(`{"a":1,"b":"secret"}`), 0o600)
	require.NoError(t, err)
	_, err = record.Load(h)
	require.ErrorIs(t, err, errors.NotValid)
	assert.EqualError(t, err, record.Path+" is damaged")
	assert.Nil(t, record.Get(h))
}

func TestTextIsKeptAsItIs(t *testing.T) {
	h, record := &host.Host{Root: t.TempDir()}, state.Named[string]("name")
	require.NoError(t, record.Save(h, "cp/0"))
	assert.True(t, h.Holds(record.Path, []byte("cp/0"), 0o600))
	assert.Equal(t, "cp/0", record.Get(h))
}

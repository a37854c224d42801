package juju_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestStateIsAUnitsOwnAndIsRestored(t *testing.T) {
	f := settled(t)
	exec(f.s0, "state-set k=old")
	backup := f.Snapshot()
	exec(f.s0, "state-set k=new")
	assert.Equal(t, `"new"`, exec(f.s0, "state-get --format=json k"))
	assert.Equal(t, `""`, exec(f.s1, "state-get --format=json k"))

	f.Restore(backup)
	assert.Equal(t, `"old"`, exec(f.s0, "state-get --format=json k"))
}

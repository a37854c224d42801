package main

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestReferenceIsCurrent(t *testing.T) {
	pages, err := render("../..")
	require.NoError(t, err)
	require.Len(t, pages, 2)
	for path, want := range pages {
		got, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.Equal(t, string(want), string(got), "%s is stale: run `make docs`", path)
	}
}

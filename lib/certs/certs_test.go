package certs_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/certs"
	"github.com/muster-charm/muster/tests/pki"
)

func TestExpiryIsAChainsFirstEndAndABundlesLast(t *testing.T) {
	now := time.Now().Truncate(time.Second).UTC()
	long, err := pki.NewCA("long")
	require.NoError(t, err)
	longEnd, err := certs.Expiry(long.Cert)
	require.NoError(t, err)
	leaf, err := long.Between(now, now.Add(time.Hour)).Server("leaf")
	require.NoError(t, err)

	end, err := certs.Expiry(slices.Concat(leaf.Cert, long.Cert))
	require.NoError(t, err)
	assert.Equal(t, now.Add(time.Hour), end)
	end, err = certs.Expiry(slices.Concat(long.Cert, leaf.Cert))
	require.NoError(t, err)
	assert.Equal(t, longEnd, end)
	_, err = certs.Expiry(leaf.Key)
	assert.ErrorContains(t, err, "no PEM certificate")
}

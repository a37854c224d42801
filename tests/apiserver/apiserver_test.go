package apiserver_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/tests/apiserver"
)

func TestServerAuthenticatesAndAuthorizes(t *testing.T) {
	s, err := apiserver.Start(t.Context(), apiserver.Config{Dir: t.TempDir(), TokenRows: "anns-token,ann,ann\n"})
	require.NoError(t, err)
	defer s.Stop()

	for bearer, want := range map[string]int{
		s.AdminToken: http.StatusOK, "anns-token": http.StatusForbidden, "unknown": http.StatusUnauthorized,
	} {
		status, body, err := s.Do(t.Context(), bearer, http.MethodGet, "/api/v1/namespaces/default", "")
		require.NoError(t, err)
		assert.Equal(t, want, status, "%s", body)
	}

	s.Stop()
	_, _, err = s.Do(t.Context(), s.AdminToken, http.MethodGet, "/readyz", "")
	assert.ErrorContains(t, err, "connection refused")
}

func TestFailedStartShowsTheLog(t *testing.T) {
	_, err := apiserver.Start(t.Context(), apiserver.Config{Dir: t.TempDir(), Flags: []string{"--no-such-flag"}})
	assert.ErrorContains(t, err, "unknown flag: --no-such-flag")
}

package vault_test

import (
	"crypto/rand"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/vault"
	"github.com/muster-charm/muster/tests/pki"
	"github.com/muster-charm/muster/tests/vaultserver"
)

func TestAgainstARealVault(t *testing.T) {
	ca, err := pki.NewCA("vault CA")
	require.NoError(t, err)
	server, ctx := vaultserver.Start(t, ca), t.Context()
	grant := func(name, from string) (*vault.Access, vault.Grant) {
		role, token := server.Grant("charm-"+name, "charm-"+name, from)
		return &vault.Access{Servers: []vault.Server{{URL: server.URL, CA: ca.Cert}}, Mount: "charm-" + name}, vault.Grant{RoleID: role, Token: token}
	}
	logIn := func(t *testing.T, name string) (*vault.Access, *vault.Session) {
		a, g := grant(name, vaultserver.Loopback)
		require.NoError(t, a.Redeem(ctx, g))
		session, err := a.LogIn(ctx)
		require.NoError(t, err)
		return a, session
	}

	t.Run("a key is stored once, beside what the record holds", func(t *testing.T) {
		_, s := logIn(t, "store")
		_, err := s.Key(ctx)
		require.ErrorIs(t, err, vault.ErrNoKey)
		server.Write(s.Path(), map[string]string{"note": "kept"})
		first, err := vault.NewKey(rand.Reader)
		require.NoError(t, err)
		assert.Regexp(t, `^[A-Za-z0-9]{32}$`, string(first))
		for _, offered := range [][]byte{first, []byte(strings.Repeat("x", 32))} {
			held, err := s.Store(ctx, offered)
			require.NoError(t, err)
			assert.Equal(t, first, held)
		}
		assert.Equal(t, map[string]string{"note": "kept", "encryption_key": string(first)}, server.Read("charm-store/kv/app"))
	})

	t.Run("neither a bad key nor a missing mount is taken for no key", func(t *testing.T) {
		_, s := logIn(t, "bad")
		server.Write(s.Path(), map[string]string{"encryption_key": "short"})
		_, err := s.Store(ctx, []byte(strings.Repeat("x", 32)))
		assert.ErrorContains(t, err, "is not 32 characters")
		server.Delete("sys/mounts/charm-bad")
		_, err = s.Key(ctx)
		assert.ErrorContains(t, err, "cannot read charm-bad/kv/app")
	})

	t.Run("a token works once", func(t *testing.T) {
		a, g := grant("once", vaultserver.Loopback)
		late := *a
		require.NoError(t, a.Redeem(ctx, g))
		require.NoError(t, late.Redeem(ctx, g))
		assert.False(t, late.IsNew(g))
		_, err := late.LogIn(ctx)
		assert.ErrorIs(t, err, vault.ErrNoLogin)
	})

	t.Run("an unknown login is dropped for good", func(t *testing.T) {
		a, _ := logIn(t, "unknown")
		good := a.Logins[0]
		for range 8 {
			a.Add(vault.Login{RoleID: good.RoleID, SecretID: "unknown"})
			_, err := a.LogIn(ctx)
			require.NoError(t, err)
			require.Equal(t, []vault.Login{good}, a.Logins)
		}
	})

	t.Run("a login from another address is refused, and kept", func(t *testing.T) {
		a, g := grant("elsewhere", "192.0.2.7/32")
		require.NoError(t, a.Redeem(ctx, g))
		_, err := a.LogIn(ctx)
		assert.ErrorIs(t, err, vault.ErrNoLogin)
		assert.ErrorContains(t, err, "source address")
		require.Len(t, a.Logins, 1)
		assert.NotContains(t, err.Error(), a.Logins[0].SecretID)
	})

	t.Run("what is not this Vault is passed over", func(t *testing.T) {
		a, _ := logIn(t, "others")
		web := httptest.NewServer(http.NotFoundHandler())
		defer web.Close()
		standby := httptest.NewServer(http.RedirectHandler(server.URL, http.StatusTemporaryRedirect))
		defer standby.Close()
		real := a.Servers[0]
		for said, other := range map[string]string{"status 404": web.URL, "status 307": standby.URL, "unknown authority": server.URL} {
			a.Servers = []vault.Server{{URL: other}}
			_, err := a.LogIn(ctx)
			assert.ErrorIs(t, err, vault.ErrUnreachable)
			assert.ErrorContains(t, err, said)
			a.Servers = append(a.Servers, real)
			_, err = a.LogIn(ctx)
			assert.NoError(t, err)
		}
	})

	t.Run("a sealed Vault spends no token", func(t *testing.T) {
		a, g := grant("sealed", vaultserver.Loopback)
		server.Seal()
		assert.ErrorIs(t, a.Redeem(ctx, g), vault.ErrSealed)
		require.True(t, a.IsNew(g))
		server.Unseal()
		require.NoError(t, a.Redeem(ctx, g))
		_, err := a.LogIn(ctx)
		assert.NoError(t, err)
	})
}

package identity_test

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/identity"
)

var testKey = bytes.Repeat([]byte{7}, identity.KeySize)

// busyLedger has something in every part of the format.
func busyLedger(t testing.TB) *identity.Ledger {
	l := newLeader(t, "cp/0", "cp/1")
	l.ask("vm/0", node("a"))
	l.ask("vm/1", node("A"))
	l.rotate(identity.Selector{Unit: "vm/0"})
	l.use("vm/0")
	l.hook(func(d *identity.Draft) {
		d.Deliver(d.Holder(worker("vm/0")), identity.Secret{Label: "label", URI: "secret:abc", Content: "revision"})
		_, err := d.CreateUser("ann", identity.Access{Groups: []string{"dev"}, TTL: time.Hour, Reason: "on call"})
		require.NoError(t, err)
		d.Adopt([]identity.Foreign{
			{Value: "kept", Subject: identity.Subject{User: "zoë", UID: "u1"}},
			{Value: "dropped", Subject: identity.Subject{User: "bob", UID: "u2"}},
		}, "test")
		require.NoError(t, d.DeleteUser("bob"))
	})
	return l.ledger
}

func TestSealedLedgerOpensAsItWasAndShowsNothing(t *testing.T) {
	ledger := busyLedger(t)
	sealed, err := identity.Seal(ledger, testKey, rand.Reader)
	require.NoError(t, err)
	assert.Regexp(t, `^2:[A-Za-z0-9+/=]+$`, sealed)

	opened, err := identity.Open(sealed, testKey)
	require.NoError(t, err)
	assert.Equal(t, ledger, opened)
	for r := range opened.Records() {
		assert.NotContains(t, fmt.Sprintf("%v %+v %#v", r, *r.Holder, r.Token), "muster_")
	}
}

func TestOpenSaysWhyItCannot(t *testing.T) {
	sealed, err := identity.Seal(busyLedger(t), testKey, rand.Reader)
	require.NoError(t, err)
	for _, text := range []string{"", "1:", "1:!", sealed[:len(sealed)-8], "0" + sealed[1:], sealed[2:]} {
		_, err := identity.Open(text, testKey)
		assert.ErrorIs(t, err, identity.ErrUnreadable, "%.20q", text)
	}
	for _, key := range [][]byte{nil, make([]byte, identity.KeySize)} {
		_, err := identity.Open(sealed, key)
		assert.ErrorIs(t, err, identity.ErrUnreadable)
	}
	_, err = identity.Open("3:anything", testKey)
	assert.ErrorIs(t, err, identity.ErrNewerFormat)
}

// Every release must open what an earlier one sealed. Never make these files again.
func TestEveryFormatStillOpensWhole(t *testing.T) {
	for format := 1; format <= identity.Format; format++ {
		want, err := os.ReadFile(fmt.Sprintf("testdata/format-%d.json", format))
		require.NoError(t, err)
		got, err := json.Marshal(sample(t, format))
		require.NoError(t, err)
		assert.JSONEq(t, string(want), string(got), "format %d", format)
	}
}

func sample(t *testing.T, format int) *identity.Ledger {
	sealed, err := os.ReadFile(fmt.Sprintf("testdata/format-%d.sealed", format))
	require.NoError(t, err)
	ledger, err := identity.Open(strings.TrimSpace(string(sealed)), testKey)
	require.NoError(t, err)
	return ledger
}

// FuzzOpen tries its input as the sealed text, and as what is inside a good seal.
func FuzzOpen(f *testing.F) {
	plain, err := os.ReadFile("testdata/format-1.json")
	require.NoError(f, err)
	f.Add(plain)
	for _, seed := range []string{
		"", "1:AAAA", `{"generation":1,"holders":[null]}`,
		`{"generation":1,"holders":[{"kind":"person","name":"a","tokens":[{"value":"muster_0123456789ab_x"}]}]}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		_, err := identity.Open(string(data), testKey)
		require.Error(t, err)

		var wild identity.Ledger
		if json.Unmarshal(data, &wild) != nil {
			return
		}
		sealed, err := identity.Seal(&wild, testKey, rand.Reader)
		if err != nil {
			return
		}
		ledger, err := identity.Open(sealed, testKey)
		if err != nil {
			require.ErrorIs(t, err, identity.ErrUnreadable)
			return
		}
		d := ledger.Edit(time.Date(2030, 6, 1, 0, 0, 0, 0, time.UTC), rand.Reader)
		d.Reconcile(func(string) identity.Policy { return identity.Policy{TTL: time.Hour} })
		for r := range d.Records() {
			require.NotEmpty(t, r.ID())
		}
	})
}

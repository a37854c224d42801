package identity_test

import (
	"bytes"
	"compress/flate"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/base64"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/identity"
)

func TestFormatRisesOnceEveryUnitReadsItAndNeverFalls(t *testing.T) {
	ledger := sample(t, 1)
	reseal := func(reports identity.Reports) string {
		d := ledger.Edit(ledger.Changed, rand.Reader)
		d.TakeReports(reports)
		sealed, err := identity.Seal(d.Ledger, testKey, rand.Reader)
		require.NoError(t, err)
		ledger, err = identity.Open(sealed, testKey)
		require.NoError(t, err)
		return sealed[:2]
	}
	assert.Equal(t, "1:", reseal(identity.Reports{"cp/0": {Reads: 2}}), "cp/1 has not reported")
	assert.Equal(t, "1:", reseal(identity.Reports{"cp/0": {Reads: 2}, "cp/1": {Served: 1}}), "cp/1 runs the first release")
	assert.Equal(t, "2:", reseal(identity.Reports{"cp/0": {Reads: 2}, "cp/1": {Reads: 3}}))
	assert.Equal(t, "2:", reseal(nil))
}

func TestALeaderKeepsTheFieldsThatItDoesNotKnow(t *testing.T) {
	plain, err := os.ReadFile("testdata/format-2.json")
	require.NoError(t, err)
	later := strings.NewReplacer(
		`"lineage":`, `"of-ledger":{"n":18446744073709551615},"lineage":`,
		`"overlap":`, `"of-settings":1,"overlap":`,
		`"kind":`, `"of-holder":1,"kind":`,
		`"born":`, `"of-token":1,"born":`,
		`"uri":`, `"of-secret":1,"uri":`,
	).Replace(string(plain))
	ledger, err := identity.Open(sealText(t, later), testKey)
	require.NoError(t, err)

	d := ledger.Edit(ledger.Changed, rand.Reader)
	d.Deliver(d.Holder(worker("vm/0")), identity.Secret{})
	revoked, err := d.Revoke(identity.Selector{Unit: "vm/0"}, true, "test")
	require.NoError(t, err)
	require.NoError(t, d.DeleteUser("ann"))
	_, err = d.CreateUser("amy", identity.Access{})
	require.NoError(t, err)
	sealed, err := identity.Seal(d.Ledger, testKey, rand.Reader)
	require.NoError(t, err)

	text := openText(t, sealed)
	assert.Contains(t, text, `"of-ledger":{"n":18446744073709551615}`)
	assert.Contains(t, text, "of-settings")
	assert.NotContains(t, text, "of-secret", "it goes with the secret")
	assert.Equal(t, strings.Count(later, "of-holder")-1, strings.Count(text, "of-holder"))
	assert.Equal(t, strings.Count(later, "of-token")-revoked.Tokens-1, strings.Count(text, "of-token"))
	reopened, err := identity.Open(sealed, testKey)
	require.NoError(t, err)
	assert.Equal(t, d.Memory(), reopened.Memory(), "nothing that was dropped comes back")
}

func testAEAD(t *testing.T) cipher.AEAD {
	block, err := aes.NewCipher(testKey)
	require.NoError(t, err)
	aead, err := cipher.NewGCMWithRandomNonce(block)
	require.NoError(t, err)
	return aead
}

// sealText seals JSON as another release would.
func sealText(t *testing.T, text string) string {
	var packed bytes.Buffer
	deflater, err := flate.NewWriter(&packed, flate.BestSpeed)
	require.NoError(t, err)
	_, err = io.WriteString(deflater, text)
	require.NoError(t, err)
	require.NoError(t, deflater.Close())
	return "2:" + base64.StdEncoding.EncodeToString(testAEAD(t).Seal(nil, nil, packed.Bytes(), []byte("2")))
}

func openText(t *testing.T, sealed string) string {
	format, body, _ := strings.Cut(sealed, ":")
	box, err := base64.StdEncoding.DecodeString(body)
	require.NoError(t, err)
	packed, err := testAEAD(t).Open(nil, nil, box, []byte(format))
	require.NoError(t, err)
	text, err := io.ReadAll(flate.NewReader(bytes.NewReader(packed)))
	require.NoError(t, err)
	return string(text)
}

func TestAQuarantineThatAnOlderLeaderDropsComesBack(t *testing.T) {
	l := newLeader(t, "cp/0")
	l.hook(func(d *identity.Draft) { d.Ask(worker("vm/0"), 1, node("a")) })
	l.hook(func(d *identity.Draft) {
		_, err := d.Revoke(identity.Selector{Unit: "vm/0"}, false, "test")
		require.NoError(t, err)
		d.Depart(worker("vm/0"), "its relation was suspended")
	})
	memory := l.ledger.Memory()
	assert.Empty(t, memory.MissedQuarantines(l.ledger, nil))

	l.ledger.Barred, l.ledger.SealedBy = nil, 0 // The first release knows neither.
	for range 2 {
		missed := memory.MissedQuarantines(l.ledger, nil)
		memory = memory.Next(l.ledger, missed)
		l.reports["cp/0"] = identity.Report{Quarantined: missed}
	}
	l.hook(func(d *identity.Draft) { d.Ask(worker("vm/0"), 1, node("a")) })
	assert.Equal(t, []string{"vm/0"}, l.ledger.Quarantined())
	assert.Empty(t, l.ledger.Holder(worker("vm/0")).Tokens)
}

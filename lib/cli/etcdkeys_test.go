package cli_test

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/encryption"
	"github.com/muster-charm/muster/lib/identity"
)

func TestACopyFromBeforeTheRefreshGivesTheKeyThatIsUsedAfterIt(t *testing.T) {
	key := bytes.Repeat([]byte{7}, identity.KeySize)
	keysOf := func(sealed string) outcome {
		backup, err := json.Marshal(map[string]any{"key": key, "sealed": sealed})
		require.NoError(t, err)
		return run(t, string(backup), "etcd-keys")
	}
	sample, err := os.ReadFile("../identity/testdata/format-1.sealed")
	require.NoError(t, err)
	sealed := strings.TrimSpace(string(sample))
	before := keysOf(sealed)
	config, err := encryption.Parse([]byte(before.out))
	require.NoError(t, err)
	assert.Equal(t, encryption.Ref("secretbox:muster-0994b0830b8b:03d0d6728da7917b"), config.Holding().Writes, "no release may derive another")

	l, err := identity.Open(sealed, key)
	require.NoError(t, err)
	d := l.Edit(l.Changed, rand.Reader)
	d.TakeReports(identity.Reports{"cp/0": {Reads: 2}, "cp/1": {Reads: 2}})
	d.KeepKeys(key)
	require.True(t, d.HasKeyring())
	d.PlanEncryption(encryption.Plan{Step: 1, Write: "secretbox:muster-gone:0", Next: encryption.Outside{Secret: key}.Ref(), Stored: []encryption.Ref{"secretbox:muster-gone:0"}})
	sealed, err = identity.Seal(d.Ledger, key, rand.Reader)
	require.NoError(t, err)
	after := keysOf(sealed)
	assert.Equal(t, before.out, after.out)
	assert.Contains(t, after.errOut, "the aescbc key key1, which the ledger does not hold")
	assert.Contains(t, after.errOut, "the secretbox key muster-gone")

	for input, complaint := range map[string]string{
		"": "give a whole copy", "{}": "give a whole copy", `{"sealed": "` + secret: "give a whole copy", `{"sealed": "1:AAAA"}`: "it is damaged",
	} {
		got := run(t, input, "etcd-keys")
		assert.Equal(t, 1, got.code)
		assert.Empty(t, got.out)
		assert.Contains(t, got.errOut, complaint)
	}
}

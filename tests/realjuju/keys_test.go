//go:build realjuju

package realjuju

import (
	"encoding/json"
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/sets"
)

type key struct {
	Name, ID   string
	WaitingFor string `json:"waiting-for"`
}

func (m model) keys() (list []key) {
	m.t.Helper()
	require.NoError(m.t, json.Unmarshal([]byte(m.act("list-keys", "format=json").result("keys")), &list))
	return list
}

// everyKey needs two units, as a follower learns the ledger's new key only from Juju's secret.
func everyKey(t *testing.T, c cluster) {
	for len(c.units(controlPlane)) < 2 {
		c.addUnit(controlPlane, c.addMachine())
	}
	c.settle()
	const secrets = "/api/v1/namespaces/default/secrets"
	_, err := c.call(c.servers()[0], c.admin, http.MethodPost, secrets, `{"metadata": {"name": "kept"}, "stringData": {"word": "muster"}}`)
	require.NoError(t, err)
	old, h := c.keys(), c.heldBy(workers+"/0")
	require.NotEmpty(t, old)

	c.act("rotate-keys", "key=all", "now=true", "reason=stolen disk")
	c.await("every key to be replaced", func() error {
		left := slices.DeleteFunc(c.keys(), func(k key) bool { return k.WaitingFor == "" && !slices.Contains(old, k) })
		return unless(len(left) == 0, "%v", left)
	})
	c.settle()
	assert.Len(t, c.keys(), len(old))
	c.requireAccepted(h.tokens()...)
	for _, server := range c.servers() {
		secret, err := c.call(server, c.admin, http.MethodGet, secrets+"/kept", "")
		require.NoError(t, err)
		assert.Contains(t, string(secret), "bXVzdGVy")
	}
	c.rotate(c.model, workers+"/0", workers+"/0")
	for unit, events := range c.tasks("run", append(sets.Sorted(c.units(controlPlane)), "list-events")...) {
		assert.Equal(t, "intact", events.result("integrity"), unit)
		assert.Contains(t, events.result("events"), "stolen disk", unit)
		assert.Contains(t, events.result("events"), vmWorkers+"/0", unit)
	}
}

package admission_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/admission"
)

func nodeOf(uid string) (string, bool) {
	node, ok := map[string]string{"gpu/0": "g0", "vm/0": "v0"}[uid]
	return node, ok
}

type answer struct {
	Allowed  bool
	Status   struct{ Message string }
	Patch    []byte
	Warnings []string
}

func ask(t *testing.T, handler http.Handler, operation, uid, group, node string) answer {
	t.Helper()
	body := fmt.Sprintf(`{"request":{"resource":{"resource":"nodes"},"operation":%q,"userInfo":{"uid":%q,"groups":[%q]},"object":%s,"oldObject":%[4]s}}`, operation, uid, group, node)
	recorder := httptest.NewRecorder()
	handler.ServeHTTP(recorder, httptest.NewRequest(http.MethodPost, "/admit", strings.NewReader(body)))
	var review struct{ Response answer }
	require.NoError(t, json.Unmarshal(recorder.Body.Bytes(), &review))
	return review.Response
}

func TestRulesFollowTheFileAndSurviveItsDamage(t *testing.T) {
	const lastCall = `{"metadata":{"labels":{"gpu":"yes"},"annotations":{"muster.juju.is/admission-calls":"2"}}}`
	file := filepath.Join(t.TempDir(), "pools.yaml")
	handler := admission.Handler(file, nodeOf)
	registerAfter := func(text string) answer {
		require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
		return ask(t, handler, "CREATE", "vm/0", "muster:nodes:vm", lastCall)
	}

	unknown := registerAfter("- match: [")
	assert.False(t, unknown.Allowed, "with no good rules yet, a Node would miss its taints")
	assert.Contains(t, unknown.Status.Message, "pools.yaml")

	first := registerAfter("[{match: vm, labels: {tier: one}}, {match: gpu, labels: {gpu: yes}}]")
	assert.Contains(t, string(first.Patch), `"tier":"one"`)
	assert.Equal(t, []string{"label gpu=yes is dropped: it belongs to another pool"}, first.Warnings)
	assert.Contains(t, string(registerAfter("[{match: vm, labels: {tier: two}}]").Patch), `"tier":"two"`)
	assert.Contains(t, string(registerAfter("- match: [").Patch), `"tier":"two"`)

	require.NoError(t, os.Remove(file))
	require.NoError(t, syscall.Mkfifo(file, 0o600))
	assert.Contains(t, string(ask(t, handler, "CREATE", "vm/0", "muster:nodes:vm", lastCall).Patch), `"tier":"two"`)
}

func TestClientWithAWiderRoleIsStillHeldToItsOwnNode(t *testing.T) {
	handler := admission.Handler(filepath.Join(t.TempDir(), "absent"), nodeOf)
	own, other := `{"metadata":{"name":"v0"}}`, `{"metadata":{"name":"g0"}}`

	assert.True(t, ask(t, handler, "DELETE", "vm/0", "muster:clients:vm", own).Allowed)
	assert.Equal(t, "vm/0: cannot change Node g0: the unit's own Node is v0", ask(t, handler, "DELETE", "vm/0", "muster:clients:vm", other).Status.Message)
	assert.Contains(t, ask(t, handler, "CREATE", "vm/0", "muster:clients:vm", own).Status.Message, "only a kubelet registers")
	assert.Contains(t, ask(t, handler, "UPDATE", "e2e/0", "muster:clients:e2e", own).Status.Message, "the unit has no Node")
	assert.Equal(t, answer{Allowed: true}, ask(t, handler, "CREATE", "ann", "system:masters", own))
}

func TestWhatIsNotAReviewIsRefused(t *testing.T) {
	handler := admission.Handler("", nodeOf)
	huge := `{"request":{"uid":"` + strings.Repeat("a", 8<<20) + `"}}`
	for _, body := range []string{"", "{}", "[", huge} {
		recorder := httptest.NewRecorder()
		handler.ServeHTTP(recorder, httptest.NewRequest(http.MethodPost, "/admit", strings.NewReader(body)))
		assert.Equal(t, http.StatusBadRequest, recorder.Code)
	}
	recorder := httptest.NewRecorder()
	handler.ServeHTTP(recorder, httptest.NewRequest(http.MethodGet, "/admit", nil))
	assert.Equal(t, http.StatusMethodNotAllowed, recorder.Code)
}

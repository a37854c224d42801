//go:build realjuju

package realjuju

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/juju/errors"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheClientParsesTheManualsCommands(t *testing.T) {
	t.Parallel()
	data := t.TempDir() // The client spends seconds on keys for each new one.
	require.Error(t, parse(t, data, []string{"status", "--no-such-flag"}))
	require.Error(t, parse(t, data, []string{"run", "no-unit", "list-identities"}))

	seen := map[string]bool{}
	for _, c := range documentedCommands(t) {
		if key := strings.Join(c.args, " "); !seen[key] {
			seen[key] = true
			assert.NoError(t, parse(t, data, c.args), "%s: %s", c.page, c.line)
		}
	}
	t.Logf("%d distinct commands", len(seen))
}

// placeholders gives a value to what the manual leaves to its reader.
var placeholders = strings.NewReplacer("<number>", "0", "<", "", ">", "", "ACTION", "action", "UNIT", "unit/0")

// parse runs the client against a controller that is only a port of the test's
// own, and stops it when it calls there. So no command takes effect.
func parse(t *testing.T, data string, args []string) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	called, stop := context.WithCancel(t.Context())
	defer stop()
	go func() {
		if conn, err := listener.Accept(); err == nil {
			stop()
			conn.Close()
		}
	}()

	const uuid = "00000000-0000-4000-8000-000000000000"
	for name, text := range map[string]string{
		"controllers.yaml":   fmt.Sprintf("{controllers: {c: {uuid: %s, api-endpoints: ['%s']}}, current-controller: c}", uuid, listener.Addr()),
		"models.yaml":        fmt.Sprintf("controllers: {c: {models: {admin/m: &m {uuid: %s, type: iaas}, admin/controller: *m}, current-model: admin/m}}", uuid),
		"accounts.yaml":      "controllers: {c: {user: admin, password: none}}",
		"pools.yaml":         "[]",
		"public-clouds.yaml": "clouds: {}",
	} {
		require.NoError(t, os.WriteFile(filepath.Join(data, name), []byte(text), 0o600))
	}
	cmd := exec.CommandContext(called, "juju")
	for _, arg := range args {
		cmd.Args = append(cmd.Args, placeholders.Replace(arg))
	}
	cmd.Dir, cmd.Env = data, append(os.Environ(), "JUJU_DATA="+data, "JUJU_MODEL=", "JUJU_CONTROLLER=")
	out, err := cmd.CombinedOutput()
	if called.Err() != nil {
		return nil
	}
	return errors.Annotate(err, strings.TrimSpace(string(out)))
}

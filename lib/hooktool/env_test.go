package hooktool_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/hooktool"
)

func readEnv(argv0 string, vars map[string]string) (hooktool.Env, error) {
	return hooktool.ReadEnv(func(name string) string {
		if value, ok := vars[name]; ok || name != "JUJU_UNIT_NAME" {
			return value
		}
		return "cp/0"
	}, argv0)
}

func TestReadEnv(t *testing.T) {
	for name, test := range map[string]struct {
		argv0 string
		vars  map[string]string
		want  hooktool.Env
	}{
		"relation hook": {"bin/muster", map[string]string{
			"JUJU_DISPATCH_PATH": "hooks/peer-relation-departed", "JUJU_HOOK_NAME": "peer-relation-departed",
			"JUJU_RELATION_ID": "peer:7", "JUJU_REMOTE_UNIT": "cp/1", "JUJU_REMOTE_APP": "cp", "JUJU_DEPARTING_UNIT": "cp/0",
		}, hooktool.Env{
			Hook: "peer-relation-departed", Queued: true, Relation: hooktool.RelationID{Endpoint: "peer", N: 7},
			RemoteUnit: "cp/1", RemoteApp: "cp", DepartingUnit: "cp/0",
		}},
		"secret hook": {"bin/muster", map[string]string{
			"JUJU_DISPATCH_PATH": "hooks/secret-remove", "JUJU_HOOK_NAME": "secret-remove",
			"JUJU_SECRET_ID": "secret:x", "JUJU_SECRET_LABEL": "key", "JUJU_SECRET_REVISION": "3",
		}, hooktool.Env{Hook: "secret-remove", Queued: true, SecretID: "secret:x", SecretLabel: "key", SecretRevision: 3}},
		"action":                 {"bin/muster", map[string]string{"JUJU_DISPATCH_PATH": "actions/restart", "JUJU_ACTION_UUID": "12"}, hooktool.Env{Action: "restart", ActionID: "12"}},
		"juju exec of a link":    {"/charm/hooks/update-status", nil, hooktool.Env{Hook: "update-status"}},
		"juju exec of dispatch":  {"bin/muster", map[string]string{"JUJU_DISPATCH_PATH": "hooks/tick"}, hooktool.Env{Hook: "tick"}},
		"juju exec as an action": {"hooks/start", map[string]string{"JUJU_ACTION_NAME": "juju-exec"}, hooktool.Env{Hook: "start"}},
	} {
		t.Run(name, func(t *testing.T) {
			env, err := readEnv(test.argv0, test.vars)
			require.NoError(t, err)
			test.want.Unit = "cp/0"
			assert.Equal(t, test.want, env)
			assert.Equal(t, "cp", env.Application())
		})
	}
}

func TestReadEnvNamesWhatIsWrong(t *testing.T) {
	for want, vars := range map[string]map[string]string{
		"JUJU_UNIT_NAME":         {"JUJU_UNIT_NAME": ""},
		"set JUJU_DISPATCH_PATH": {},
		"want endpoint:number":   {"JUJU_DISPATCH_PATH": "hooks/x", "JUJU_RELATION_ID": "7"},
		"JUJU_SECRET_REVISION":   {"JUJU_DISPATCH_PATH": "hooks/x", "JUJU_SECRET_REVISION": "two"},
	} {
		_, err := readEnv("bin/muster", vars)
		assert.ErrorContains(t, err, want)
	}
}

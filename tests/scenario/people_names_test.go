package scenario_test

import (
	"path"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/kubeconfig"
	"github.com/muster-charm/muster/tests/juju"
)

func TestEveryNameThatADirectoryTakesGetsAFileOfItsOwn(t *testing.T) {
	t.Parallel()
	r := peopleRig(t)
	long := strings.Repeat("é", 300)
	names := []string{
		"ann_lee", "kubelet-team@corp.test", "O’Brien", "ann+ops@corp.test", "o'brien", "Ann Lee", "Ann%20Lee", `CORP\ann`, "CN=Lee\\, Ann,OU=Ops,DC=corp,DC=test", "José", "李", "j",
		"https://sso.corp.test#ann", "../ann", "..", `ann "al" lee`, "$(id);*", "-rf", "ann@juju-cluster", strings.Repeat("a", 239), long + "a", long + "b",
	}
	files := map[string]string{}
	for _, name := range names {
		command := r.act("user-create", juju.Params{"name": name})["kubeconfig"]
		require.Regexp(t, `^juju scp cp/0:/home/ubuntu/[-\w%:@.+]+ \.$`, command)
		file := strings.TrimPrefix(strings.Fields(command)[2], "cp/0:")
		require.Equal(t, host.UbuntuHome, path.Dir(file))
		files[file] = name
	}
	require.Len(t, files, len(names))
	for file, name := range files {
		tok := tokenIn(t, r.Leader().ReadFile(file))
		who, _ := r.CP(1).Review(tok)
		assert.Equal(t, name, who.User)
		r.act("user-delete", juju.Params{"name": name})
		r.requireRefused(tok)
		assert.NoFileExists(t, r.Leader().Host.Path(file))
	}
}

func TestAKubeconfigEndsAfterTokenTTLUnlessAskedOtherwise(t *testing.T) {
	t.Parallel()
	r := peopleRig(t)
	r.App.SetConfig(map[string]string{"token-ttl": "7d"})
	r.Settle()
	usual := r.act("get-kubeconfig", nil)
	assert.Equal(t, r.Now().Add(7*day).Format(time.RFC3339), usual["expires"])
	config, err := kubeconfig.Parse([]byte(usual["kubeconfig"]))
	require.NoError(t, err)
	assert.Equal(t, r.vm.Worker(0).Control.ClusterTag, config.Cluster)

	number, text := r.act("get-kubeconfig", juju.Params{"ttl": 0}), r.act("get-kubeconfig", juju.Params{"ttl": "0"})
	assert.Equal(t, []string{"never", "never"}, []string{number["expires"], text["expires"]})
	r.fails(r.Leader(), "get-kubeconfig", juju.Params{"ttl": 8}, "cannot use ttl")
	r.Advance(7*day - time.Second)
	r.requireAccepted(config.Token)
	r.Advance(time.Second)
	r.requireRefused(config.Token)
	r.requireAccepted(tokenIn(t, []byte(number["kubeconfig"])), tokenIn(t, []byte(text["kubeconfig"])))
}

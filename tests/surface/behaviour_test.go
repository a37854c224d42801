package surface_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
)

func TestMain(m *testing.M) { cluster.Main(m) }

// Juju answers for an unknown endpoint as for an unrelated one, so a mistyped
// name would never fail a hook.
func TestHooksAskAboutExactlyTheDeclaredEndpoints(t *testing.T) {
	c := cluster.Deploy(t, cluster.Options{Mode: cluster.Full})
	c.AddPool("metal", 1)
	asked := map[string]bool{"coordinator": true} // It carries nothing.
	for _, record := range append(c.Settle(), c.UpdateStatus()...) {
		for _, call := range record.Calls {
			if call.Tool == "relation-ids" && record.Unit == c.Leader().Unit {
				isName := func(arg string) bool { return !strings.HasPrefix(arg, "-") }
				asked[call.Args[slices.IndexFunc(call.Args, isName)]] = true
			}
		}
	}
	assert.Equal(t, names(readCharm(t).Meta().CombinedRelations()), names(asked))
}

func TestWhatIsNotSupportedSaysSo(t *testing.T) {
	ch := readCharm(t)
	each := func(kind string, test func(t *testing.T, c *cluster.Cluster, name string)) {
		for name, supported := range documented(t, kind) {
			if !supported {
				t.Run(kind+" "+name, func(t *testing.T) { test(t, cluster.Start(t, cluster.Options{}), name) })
			}
		}
	}
	each("endpoint", func(t *testing.T, c *cluster.Cluster, name string) {
		provider := juju.MustParseCharm(fmt.Sprintf("name: other\nprovides: {it: %s}", ch.Meta().Requires[name].Interface))
		c.Deploy("other", provider.With(func(*juju.Context) error { return nil }), 1)
		c.Relate("cp:"+name, "other:it")
		c.Settle()
		assert.Contains(t, c.Leader().Status.Message, "unsupported relations: "+name)
	})
	each("option", func(t *testing.T, c *cluster.Cluster, name string) {
		c.App.SetConfig(map[string]string{name: map[string]string{"string": "other", "boolean": "true"}[ch.Config().Options[name].Type]})
		c.Settle()
		assert.Contains(t, c.Leader().Status.Message, "unsupported options: "+name)
	})
	each("action", func(t *testing.T, c *cluster.Cluster, name string) {
		assert.Contains(t, c.Leader().Run(name, nil).Failure, name+" is not supported")
	})
}

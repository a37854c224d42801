package hooktool_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/juju/errors"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/tests/juju"
)

const private = "muster_0123456789ab_c2VjcmV0c2VjcmV0"

var testCharm = juju.MustParseCharm(`
name: test
provides: {out: {interface: i}}
requires: {in: {interface: i}}
`).With(func(*juju.Context) error { return nil })

// related is a settled model with a relation between a/0, a/1 and b/0.
type related struct {
	*juju.Model
	relation *juju.Relation
	id       hooktool.RelationID
}

func newRelated(t juju.TB) related {
	m := juju.NewModel(t, juju.Options{})
	m.Deploy("a", testCharm, 2)
	m.Deploy("b", testCharm, 1)
	r := m.Relate("a:out", "b:in")
	m.Settle()
	return related{m, r, hooktool.RelationID{Endpoint: "out", N: r.ID}}
}

func (m related) on(t require.TestingT, unit string, code func(*hooktool.Client)) *juju.Record {
	record := m.Unit(unit).ExecFunc(func(c *juju.Context) error {
		code(c.Client())
		return nil
	})
	require.NoError(t, record.Err)
	return record
}

// runnerFunc answers in place of the agent.
type runnerFunc func(tool string, args []string) (string, error)

func (f runnerFunc) Run(tool string, _ []byte, args ...string) ([]byte, error) {
	out, err := f(tool, args)
	return []byte(out), err
}

func TestAnyTextSurvivesADatabag(t *testing.T) {
	awkward := rapid.SampledFrom([]string{
		"\x7f", "\u0085", "\u2028", "\ufeff", "\uffff", "\x00", `\/`, "😀", "null", "~", "true", "007", "<<", " a ", "a\n", "a: b", "#", strings.Repeat("k", 2000),
	})
	text := rapid.OneOf(awkward, rapid.StringN(1, -1, -1))
	rapid.Check(t, func(t *rapid.T) {
		m := newRelated(t)
		bag := rapid.MapOfN(text, text, 1, 4).Draw(t, "bag")
		m.on(t, "a/0", func(c *hooktool.Client) {
			_, err := c.UpdateAppBag(m.id, bag)
			require.NoError(t, err)
		})
		m.on(t, "b/0", func(c *hooktool.Client) {
			read, err := c.AppBag(m.id, "a")
			require.NoError(t, err)
			require.Equal(t, hooktool.Bag(bag), read)
		})
	})
}

func TestBytesThatAreNotTextAreRefused(t *testing.T) {
	m := newRelated(t)
	m.on(t, "a/0", func(c *hooktool.Client) {
		_, err := c.UpdateUnitBag(m.id, hooktool.Bag{"k": private + "\xff"})
		assert.EqualError(t, err, `cannot write databag key "k": it is not valid UTF-8`)
	})
}

func TestOnlyWhatDiffersIsWritten(t *testing.T) {
	m := newRelated(t)
	m.relation.SetUnitBag(m.Unit("a/0"), hooktool.Bag{"same": "1", "old": "2"})
	update := hooktool.Bag{"same": "1", "old": "", "new": "3", "absent": ""}
	reconcile := func(wantChange bool) func(*hooktool.Client) {
		return func(c *hooktool.Client) {
			for range 2 {
				changed, err := c.UpdateUnitBag(m.id, update)
				require.NoError(t, err)
				assert.Equal(t, wantChange, changed)
				wantChange = false
				require.NoError(t, c.OpenPort(6443))
				require.NoError(t, c.SetStatus(hooktool.Status{State: hooktool.Active, Message: "--ready"}))
			}
		}
	}
	first := m.on(t, "a/0", reconcile(true))
	require.Len(t, first.Writes, 2)
	assert.Equal(t, []string{"new", "old"}, first.Writes[0].Keys)
	assert.Len(t, first.Statuses, 1)
	assert.Equal(t, "--ready", m.Unit("a/0").Status.Message)
	assert.NotContains(t, m.relation.UnitBag(m.Unit("a/0")), "old")

	second := m.on(t, "a/0", reconcile(false))
	assert.Empty(t, second.Writes)
	assert.Empty(t, second.Statuses)
}

func TestReadsAreRememberedAndCopied(t *testing.T) {
	m := newRelated(t)
	record := m.on(t, "a/0", func(c *hooktool.Client) {
		for range 2 {
			members, err := c.Members(m.id)
			require.NoError(t, err)
			require.Equal(t, []string{"b/0"}, members)
			bag, err := c.UnitBag(m.id, "b/0")
			require.NoError(t, err)
			require.Equal(t, m.Unit("b/0").Address(), bag["ingress-address"])
			members[0], bag["ingress-address"] = "spoilt", "spoilt"
		}
	})
	assert.Len(t, record.Calls, 2)
}

func TestReadersDecodeTheAgentsAnswers(t *testing.T) {
	m := newRelated(t)
	m.Application("a").SetLeaderSettings(hooktool.Bag{"k": "v"})
	m.on(t, "a/1", func(c *hooktool.Client) {
		leader, err := c.IsLeader()
		require.NoError(t, err)
		assert.False(t, leader)
		settings, err := c.LeaderSettings()
		require.NoError(t, err)
		assert.Equal(t, hooktool.Bag{"k": "v"}, settings)
		remote, err := c.RemoteApplication(m.id)
		require.NoError(t, err)
		assert.Equal(t, "b", remote)
		network, err := c.Network("out")
		require.NoError(t, err)
		public, err := c.PublicAddress()
		require.NoError(t, err)
		assert.Equal(t, []string{public}, network.IngressAddresses)
		assert.Equal(t, public, network.BindAddresses[0].Addresses[0].Value)
		goal, err := c.GoalState()
		require.NoError(t, err)
		assert.Len(t, goal.Units, 2)
		assert.Contains(t, goal.Relations["out"], "b/0")
		path, err := c.Resource("missing")
		require.NoError(t, err)
		assert.Empty(t, path)
		_, err = c.AppBag(m.id, "a")
		assert.ErrorIs(t, err, errors.Forbidden)
	})
}

func TestRelationIDsComeOldestFirstAndNullIsEmpty(t *testing.T) {
	c := hooktool.New(runnerFunc(func(_ string, args []string) (string, error) {
		if args[len(args)-1] == "ep" {
			return `["ep:10","ep:7"]`, nil
		}
		return "null", nil
	}), hooktool.Env{}, "")
	ids, err := c.RelationIDs("ep")
	require.NoError(t, err)
	assert.Equal(t, "[ep:7 ep:10]", fmt.Sprint(ids))
	ids, err = c.RelationIDs("other")
	require.NoError(t, err)
	assert.Empty(t, ids)
	bag, err := c.UnitBag(hooktool.RelationID{}, "b/0")
	require.NoError(t, err)
	assert.Equal(t, hooktool.Bag{}, bag)
}

func TestASecretsLifeKeepsItsContentOutOfArguments(t *testing.T) {
	m := newRelated(t)
	var uri string
	m.on(t, "a/0", func(c *hooktool.Client) {
		_, err := c.SecretByLabel("key")
		require.ErrorIs(t, err, errors.NotFound)
		uri, err = c.AddSecret("key", hooktool.Bag{"token": "first"})
		require.NoError(t, err)
		require.NoError(t, c.GrantSecret(uri, m.id, "b/0"))
		_, err = c.UpdateUnitBag(m.id, hooktool.Bag{"token": private})
		require.NoError(t, err)
	})
	m.on(t, "a/0", func(c *hooktool.Client) {
		_, err := c.SecretByLabel("key")
		require.NoError(t, err)
		require.NoError(t, c.SetSecret(uri, "key", hooktool.Bag{"token": private + "\n"}))
		content, err := c.SecretByLabel("key")
		require.NoError(t, err)
		assert.Equal(t, private+"\n", content["token"], "the earlier read is forgotten")
	})
	m.on(t, "a/0", func(c *hooktool.Client) {
		info, err := c.SecretInfo("key")
		require.NoError(t, err)
		assert.Equal(t, 2, info.Revision)

		ids, err := c.SecretIDs()
		require.NoError(t, err)
		require.Len(t, ids, 1)
		label, err := c.SecretLabel(ids[0])
		require.NoError(t, err)
		assert.Equal(t, "key", label)

		require.Error(t, c.RemoveSecretRevision(info.ID, 0))
		require.NoError(t, c.RemoveSecretRevision(info.ID, 1))
	})
	assert.Equal(t, []int{2}, m.Secrets()[0].Revisions)
	assert.Equal(t, []string{"b/0"}, m.Secrets()[0].Grantees)
	m.on(t, "a/0", func(c *hooktool.Client) { require.NoError(t, c.RemoveSecret(uri)) })
	assert.Empty(t, m.Secrets())
	for _, record := range m.History {
		assert.NotContains(t, fmt.Sprint(record.Calls), private)
	}
}

func TestSecretFilesArePrivateAndDoNotOutliveTheCall(t *testing.T) {
	for _, failure := range []error{nil, &hooktool.ToolError{Code: 1}} {
		scratch := t.TempDir()
		leftover := filepath.Join(scratch, "secret-content-a-0", "5")
		require.NoError(t, os.MkdirAll(filepath.Dir(leftover), 0o755))
		require.NoError(t, os.WriteFile(leftover, []byte("from a killed hook"), 0o644))

		var modes []string
		c := hooktool.New(runnerFunc(func(_ string, args []string) (string, error) {
			file := strings.TrimPrefix(args[len(args)-1], "token#file=")
			for _, path := range []string{filepath.Dir(file), file} {
				info, err := os.Stat(path)
				require.NoError(t, err)
				modes = append(modes, info.Mode().String())
			}
			return "", failure
		}), hooktool.Env{Unit: "a/0"}, scratch)
		assert.Equal(t, failure, c.SetSecret("secret:x", "key", hooktool.Bag{"token": private}))
		assert.Equal(t, []string{"drwx------", "-rw-------"}, modes)
		left, err := os.ReadDir(scratch)
		require.NoError(t, err)
		assert.Empty(t, left)
	}
}

func TestErrorsHoldNoValues(t *testing.T) {
	c := hooktool.New(runnerFunc(func(tool string, args []string) (string, error) {
		switch args[len(args)-1] {
		case "a/0":
			return "{}", nil
		case "b/0":
			return `{"token": "` + private, nil
		case "b/1":
			return `{"token": 1234567890}`, nil
		}
		return "", &hooktool.ToolError{Tool: tool, Code: 1, Stderr: "ERROR cannot parse `" + private[7:30] + "...`"}
	}), hooktool.Env{Unit: "a/0"}, t.TempDir())
	bag := hooktool.Bag{"token": `{"t": "` + private + `"}`}
	_, setErr := c.UpdateUnitBag(hooktool.RelationID{}, bag)
	_, addErr := c.AddSecret("key", bag)
	_, cutErr := c.UnitBag(hooktool.RelationID{}, "b/0")
	_, typeErr := c.UnitBag(hooktool.RelationID{}, "b/1")
	for _, err := range []error{setErr, addErr, c.ActionSet(bag), cutErr, typeErr} {
		require.Error(t, err)
		assert.NotContains(t, err.Error(), "123456789")
	}
	assert.EqualError(t, setErr, "cannot run relation-set: cannot parse `[value]...` (exit 1)")
}

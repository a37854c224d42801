package juju_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster-charm/muster/tests/juju"
)

func TestAReaderStaysOnItsRevisionUntilItRefreshes(t *testing.T) {
	f := settled(t)
	uri := exec(f.s0, "secret-add --label mine key=one")
	assert.Equal(t, "key: one", exec(f.s1, "secret-get --label mine"))
	assert.Equal(t, "key: one", exec(f.s0, "secret-set "+uri+" key=two", "secret-get "+uri), "the owner too")
	exec(f.s0, "secret-set "+uri+" key=three")
	exec(f.s0, "secret-set "+uri+" key=three")
	assert.Equal(t, []int{1, 2, 3}, f.Secrets()[0].Revisions)

	var seen []string
	f.code = func(c *juju.Context) error {
		env, err := c.Env()
		seen = append(seen, fmt.Sprint(c.Record, " ", env.SecretLabel, " ", env.SecretRevision))
		return err
	}
	f.Settle()
	assert.ElementsMatch(t, []string{"s/0 secret-changed mine 0", "s/1 secret-changed mine 0", "s/0 secret-remove mine 2"}, seen)

	seen = nil
	assert.Equal(t, "key: three", exec(f.s1, "secret-get --peek "+uri))
	assert.Equal(t, "key: one", exec(f.s1, "secret-get "+uri))
	exec(f.s1, "secret-get --refresh "+uri)
	assert.Empty(t, f.Settle())
	exec(f.s0, "secret-get --refresh "+uri)
	f.Settle()
	assert.Equal(t, []string{"s/0 secret-remove mine 1"}, seen)

	exec(f.s0, "secret-remove "+uri+" --revision 1")
	assert.Equal(t, []int{2, 3}, f.Secrets()[0].Revisions)
	exec(f.s0, "secret-remove "+uri+" --revision 0")
	assert.Empty(t, f.Secrets())
}

func TestAGrantAdmitsOneUnitAndEndsWithItsRelation(t *testing.T) {
	const denied = "exit 1: permission denied"
	f := settled(t)
	uri := exec(f.s0, "secret-add --label mine key=v")
	get, grant := "secret-get "+uri, "secret-grant "+uri+" -r "+f.r
	assert.Equal(t, denied, exec(f.c0, get))
	assert.Contains(t, exec(f.s0, grant+" --unit s/1"), "exit 2")
	exec(f.s0, grant+" --unit c/0")
	assert.Equal(t, `exit 1: consumer label "mine" not found`, exec(f.c0, "secret-get --label mine"))
	assert.Equal(t, "key: v", exec(f.c0, get+" --label theirs", "secret-get --label theirs"))
	assert.Equal(t, denied, exec(f.c1, get))
	assert.Contains(t, exec(f.s0, grant), "after granting to its units")

	exec(f.s0, "secret-revoke "+uri+" -r "+f.r+" --unit c/0")
	assert.Equal(t, denied, exec(f.c0, get))
	exec(f.s0, grant)
	assert.Equal(t, "key: v", exec(f.c1, get))
	f.rel.Remove()
	f.Settle()
	assert.Equal(t, denied, exec(f.c1, get))
}

func TestWhatAHookSeesOfItsOwnChangesToSecrets(t *testing.T) {
	f := settled(t)
	assert.Len(t, exec(f.s0, "secret-add key=v", "secret-ids"), 20)
	uri := exec(f.s0, "secret-add --label mine key=one")
	assert.Equal(t, "key: one", exec(f.s0, "secret-set "+uri+" key=two", "secret-get --refresh --label mine"))
	assert.Equal(t, "key: three", exec(f.s0, "secret-set "+uri+" --label mine key=three", "secret-get --refresh --label mine"))
	assert.Equal(t, "key: four", exec(f.s0, "secret-set "+uri+" key=four", "secret-get --refresh "+uri))
}

func TestOnlyAHooksLastGrantOnARelationCounts(t *testing.T) {
	f := settled(t)
	grant := "secret-grant " + exec(f.s0, "secret-add key=v") + " -r " + f.r
	exec(f.s0, grant+" --unit c/0", grant+" --unit c/1")
	assert.Equal(t, []string{"c/1"}, f.Secrets()[0].Grantees)
}

func TestALabelOutlivesItsSecretInAnotherModel(t *testing.T) {
	f := settled(t)
	far := f.Deploy("far", client, 1).Units()[0]
	remote := f.RelateAcrossModels("s:out", "far:in")
	f.Settle()
	for _, want := range []string{"key: v", "already exists"} {
		uri := exec(f.s0, "secret-add key=v")
		exec(f.s0, fmt.Sprint("secret-grant ", uri, " -r ", remote.ID), "secret-grant "+uri+" -r "+f.r)
		assert.Equal(t, "key: v", exec(f.c0, "secret-get --label theirs "+uri))
		assert.Contains(t, exec(far, "secret-get --label theirs "+uri), want)
		exec(f.s0, "secret-remove "+uri)
	}
}

func TestSomeGrantsFailOnlyAtCommit(t *testing.T) {
	f := settled(t)
	far := f.Deploy("far", client, 1).Units()[0]
	remote := f.RelateAcrossModels("s:out", "far:in")
	f.Settle()
	grant := "secret-grant " + exec(f.s0, "secret-add key=v") + " -r "
	assert.Contains(t, exec(f.s0, fmt.Sprint(grant, remote.ID, " --unit ", remote.NameOf(far))), "cross model relation not supported")
	f.c0.Remove()
	assert.Contains(t, exec(f.s0, grant+f.r+" --unit c/0"), "cannot grant dying")
	f.c0.Settle()
	assert.Contains(t, exec(f.s0, grant+f.r+" --unit c/0"), "not found")
	f.rel.Remove()
	assert.Contains(t, exec(f.s0, grant+f.r+" --unit c/1"), "not alive")
}

func TestOnlyTheLeaderManagesAnApplicationSecret(t *testing.T) {
	f := settled(t)
	uri := exec(f.s0, "secret-add --label mine key=v")
	for _, line := range []string{"secret-set " + uri + " key=w", "secret-remove " + uri, "secret-revoke " + uri + " -r 1"} {
		assert.Regexp(t, "^committing .* permission denied", exec(f.s1, line))
	}
	for _, line := range []string{"secret-info-get --label mine", "secret-grant " + uri + " -r 1"} {
		assert.Regexp(t, "^exit 1: secret .* not found", exec(f.s1, line))
	}
	assert.Regexp(t, "^committing .* already exists", exec(f.s0, "secret-add --label mine key=w"))
	assert.Equal(t, juju.Bag{"key": "v"}, f.Secrets()[0].Content)
}

func TestAUnitSecretGoesWithItsUnit(t *testing.T) {
	f := settled(t)
	uri := exec(f.s1, "secret-add --owner unit key=v")
	assert.Equal(t, "exit 1: permission denied", exec(f.s0, "secret-get "+uri))
	f.s1.ForceRemove()
	assert.Empty(t, f.Secrets())
}

func TestSecretLimits(t *testing.T) {
	f := settled(t)
	full := strings.Repeat("x", 6<<10)
	assert.Contains(t, exec(f.s0, "secret-add key="+full), "secret://")
	assert.Contains(t, exec(f.s0, "secret-add key=x"+full), "too large")
	many := "secret-add"
	for i := range 9 {
		many += fmt.Sprintf(" key%d=%s", i, full)
	}
	assert.Contains(t, exec(f.s0, many), "too large")
	for _, key := range []string{"ab", "a_bc", "c/0x", "Abc"} {
		assert.Contains(t, exec(f.s0, "secret-add "+key+"=v"), "not valid")
	}
	assert.Contains(t, exec(f.s0, "secret-add key#file=secret_test.go"), "exit 2", "the agent has its own directory")
}

package main

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// followTutorial types each command of the tutorial's second terminal, after the demo's own lines.
func followTutorial(t *testing.T, setUp string) {
	page, err := os.ReadFile("../../docs/tutorial/revoke-a-token.md")
	require.NoError(t, err)
	var commands []string
	for _, match := range regexp.MustCompile(`(?m)^(juju|kubectl|muster) .*$`).FindAll(page, -1) {
		commands = append(commands, string(match))
	}
	const exampleID = "3f9c1a7be204"
	home, id := t.TempDir(), exampleID
	try := func(command string) (string, error) {
		shell := exec.Command("/bin/sh", "-ec", setUp+strings.ReplaceAll(command, exampleID, id))
		shell.Dir, shell.Env = home, []string{"HOME=" + home}
		out, err := shell.CombinedOutput()
		assert.NotRegexp(t, anyToken, string(out), command)
		return string(out), err
	}
	next := func(words string) string {
		require.NotEmpty(t, commands, words)
		command := commands[0]
		commands = commands[1:]
		require.Contains(t, command, words)
		return command
	}
	do := func(words string) string {
		out, err := try(next(words))
		require.NoError(t, err, out)
		t.Log(out)
		return out
	}

	assert.Regexp(t, `kubernetes-worker/0 +kubelet `, do("list-identities"))
	created := regexp.MustCompile(`token-id: "?(\w+)`).FindStringSubmatch(do("user-create"))
	require.NotNil(t, created)
	id = created[1]
	do("juju scp")
	assert.Contains(t, do("get nodes"), "metal-a")
	assert.Regexp(t, `ann +user +`+id+` +active`, do("muster identify"))
	assert.Contains(t, do("revoke-tokens"), `count: "1"`)
	again := next("get nodes")
	assert.Eventually(t, func() bool {
		out, err := try(again)
		return err != nil && strings.Contains(out, "You must be logged in")
	}, patience, time.Second)
	assert.Regexp(t, `(?s)issued +ann .*revoked +ann .*pasted in a chat.*integrity: intact`, do("list-events"))
	assert.Empty(t, commands)

	out, err := try("juju run kubernetes-control-plane/leader no-such-action")
	assert.Error(t, err, out)
	out, _ = try("juju status")
	assert.Contains(t, out, "the demo's juju has only")
}

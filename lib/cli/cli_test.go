package cli_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/cli"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/webhook"
)

const (
	secret     = "Zk3vQ8pLw1XbN6cRt9YhJ2mDs5GfA7eU"
	liveToken  = "muster_0123456789ab_" + secret
	deadToken  = "muster_ba9876543210_" + secret
	tokenLines = liveToken + `,system:node:a,vm/0,"system:nodes,muster:nodes:vm",kubelet,0123456789ab,2026-01-02T03:04:05Z,
` + deadToken + `,system:node:b,vm/1,system:nodes,kubelet,ba9876543210,2026-01-02T03:04:05Z,
` + secret + ",=ann,u1,dev\n"
)

type outcome struct {
	code        int
	out, errOut string
}

// run runs a command, and checks that it prints no token.
func run(t *testing.T, stdin string, args ...string) outcome {
	t.Helper()
	var out, errOut strings.Builder
	code := cli.Run(t.Context(), args, strings.NewReader(stdin), &out, &errOut, "1.2.3")
	assert.NotContains(t, out.String()+errOut.String(), secret)
	return outcome{code, out.String(), errOut.String()}
}

func writeFile(t *testing.T, path, content string) string {
	require.NoError(t, host.WriteAtomic(path, []byte(content), 0o600))
	return path
}

func tokenFile(t *testing.T, content string) string {
	return writeFile(t, filepath.Join(t.TempDir(), "tokens.csv"), content)
}

// onAUnit makes the default file that of a unit on which one token is revoked.
func onAUnit(t *testing.T) *host.Host {
	machine := &host.Host{Root: t.TempDir(), Hostname: "cp-0"}
	t.Setenv(host.EnvVar, strings.TrimPrefix(machine.Environ(), host.EnvVar+"="))
	writeFile(t, machine.Path(host.TokenFile), tokenLines)
	writeFile(t, machine.Path(host.GuardFile), string(webhook.Guard{Live: []webhook.LiveToken{{ID: "0123456789ab", State: "retiring"}}}.Marshal()))
	uses, err := json.Marshal(map[string]webhook.Use{"0123456789ab": {Last: time.Date(2026, 3, 4, 5, 6, 7, 0, time.UTC)}})
	require.NoError(t, err)
	writeFile(t, machine.Path(host.UsageFile), string(uses))
	return machine
}

func TestListOnAUnitDrawsOnTheGuardAndUsage(t *testing.T) {
	machine := onAUnit(t)
	assert.Equal(t, outcome{out: `holder,application,role,user,groups,token-id,state,issued,expires,last-used,note
vm/0,vm,kubelet,system:node:a,"system:nodes,muster:nodes:vm",0123456789ab,retiring,2026-01-02T03:04:05Z,,2026-03-04T05:06:07Z,
vm/1,vm,kubelet,system:node:b,system:nodes,ba9876543210,revoked,2026-01-02T03:04:05Z,,,
u1,,,'=ann,dev,,active,,,,
`}, run(t, "", "list", "--format", "csv"))

	writeFile(t, machine.Path(host.GuardFile), "{")
	got := run(t, "", "list")
	assert.Zero(t, got.code)
	assert.Contains(t, got.errOut, "damaged")
}

func TestListNamesBadLinesAndShowsTheRest(t *testing.T) {
	path := tokenFile(t, secret+",ann,u1\n"+secret+"2,bob\n")
	writeFile(t, filepath.Join(filepath.Dir(path), "muster"), "the binary, not the state directory")
	assert.Equal(t, outcome{
		out:    "HOLDER  STATE   USER\nu1      active  ann\n",
		errOut: path + ":2: fault: the uid column is missing; want token,user,uid[,groups]\n",
	}, run(t, "", "list", path))
	assert.Contains(t, run(t, "", "list", path, "--format=json").out, `"user":"ann"`, "flags may follow the file")
	assert.Equal(t, 1, run(t, "", "list", tokenFile(t, secret)).code)
}

func TestCheckFailsOnAFaultButNotOnAWarning(t *testing.T) {
	path := tokenFile(t, tokenLines)
	assert.Equal(t, outcome{out: path + ": 3 tokens, 0 faults, 0 warnings\n"}, run(t, "", "check", path))

	writeFile(t, path, secret+"1,system:node:a,kubelet-0\n"+secret+"2,system:node:b,kubelet-0\n")
	got := run(t, "", "check", path)
	assert.Zero(t, got.code)
	assert.Contains(t, got.out, path+":2: warning: two nodes share a uid")

	writeFile(t, path, secret+",ann,u1\n"+secret+",bob,u2\n")
	got = run(t, "", "check", path)
	assert.Equal(t, 1, got.code)
	assert.Contains(t, got.out, path+":1: fault: lines 1 and 2")
	assert.Contains(t, got.out, "1 token, 1 fault, 0 warnings")
}

func TestIdentify(t *testing.T) {
	onAUnit(t)
	for _, input := range []string{liveToken, "\n " + liveToken + "\r\n", "Authorization: Bearer " + liveToken, `token: "` + liveToken + `"`} {
		got := run(t, input, "identify")
		assert.Zero(t, got.code, got.errOut)
		assert.Contains(t, got.out, "system:node:a")
		assert.NotContains(t, got.out, "system:node:b")
	}
	for input, want := range map[string]string{
		deadToken:                       "the token is revoked",
		secret + "x":                    "the token is not in",
		"muster_aaaaaaaaaaaa_" + secret: `look for its id "aaaaaaaaaaaa"`,
	} {
		got := run(t, input, "identify")
		assert.Equal(t, 1, got.code)
		assert.Contains(t, got.errOut, want)
	}
	got := run(t, secret, "identify", tokenFile(t, secret+",ann,u1,,,,,2020-01-01T00:00:00Z"))
	assert.Equal(t, 1, got.code)
	assert.Contains(t, got.errOut, "the token is expired")
}

func TestIdentifyNamesEveryTokenInWhatWasFound(t *testing.T) {
	machine := onAUnit(t)
	const retired = "muster_cccccccccccc_" + secret
	event := `{"time":"2026-02-0%dT09:00:00Z","generation":1,"event":%q,"token-id":"cccccccccccc","holder":"vm/2","role":"client","reason":%q}` + "\n"
	writeFile(t, machine.Path(host.AuditFile)+".1", fmt.Sprintf(event, 1, "issued", "joined"))
	writeFile(t, machine.Path(host.AuditFile), "cut short\n"+fmt.Sprintf(event, 2, "retired", "replaced"))
	found := "users:\n- name: ci\n  user:\n    token: " + liveToken + "\n" +
		`{"msg":"curl -H \"Authorization: Bearer ` + retired + `\" failed"}` + "\nGET /?access_token=" + secret + "&again=" + liveToken + "\n"
	got := run(t, found, "identify", "--format", "csv")
	assert.Equal(t, outcome{1, `holder,application,role,user,groups,token-id,state,issued,expires,last-used,note
vm/0,vm,kubelet,system:node:a,"system:nodes,muster:nodes:vm",0123456789ab,retiring,2026-01-02T03:04:05Z,,2026-03-04T05:06:07Z,
u1,,,'=ann,dev,,active,,,,
vm/2,,client,,,cccccccccccc,retired,2026-02-01T09:00:00Z,2026-02-02T09:00:00Z,,replaced
`, "muster identify: vm/2: the token is retired, and the webhook refuses it\n"}, got)
	assert.Contains(t, run(t, strings.Repeat("x", 16<<20+1), "identify").errOut, "more than 16 MiB")
}

func TestIdentifyStopsWaitingWhenInterrupted(t *testing.T) {
	silent, keyboard := io.Pipe()
	defer keyboard.Close()
	ctx, interrupt := context.WithCancel(t.Context())
	interrupt()
	assert.Equal(t, 1, cli.Run(ctx, []string{"identify", tokenFile(t, tokenLines)}, silent, io.Discard, io.Discard, ""))
}

func TestMistakesNameTheCure(t *testing.T) {
	path := tokenFile(t, tokenLines)
	require.NoError(t, os.Remove(onAUnit(t).Path(host.TokenFile)))
	for _, c := range []struct {
		args string
		code int
		want string
	}{
		{"", 2, "Commands:"},
		{secret, 2, "no such command"},
		{"list", 1, "name a token file"},
		{"list --" + secret, 2, "usage: muster list"},
		{"list --format xml", 2, "choose table, json, yaml or csv"},
		{"list FILE FILE", 2, "one file at most"},
		{"check FILE.missing", 1, ".missing: no such file"},
		{"identify FILE", 2, "standard input"},
		{"identify " + secret, 1, "a token is never an argument"},
		{"serve", 2, "--token-file"},
		{"serve --token-file FILE", 2, "--listen"},
		{"serve --token-file FILE --listen 5001", 2, "a host and a port"},
		{"serve --token-file FILE.missing --listen :0", 2, "in clear"},
		{"serve --token-file FILE --listen 127.0.0.1:0 --tls-cert FILE", 2, "both"},
		{"serve --token-file FILE --listen 127.0.0.1:0 --tls-cert FILE --tls-key FILE", 1, "cannot load the key pair"},
		{"serve --token-file FILE.missing --listen 127.0.0.1:0", 1, "no such file"},
	} {
		got := run(t, "", strings.Fields(strings.ReplaceAll(c.args, "FILE", path))...)
		assert.Equal(t, c.code, got.code, c.args)
		assert.Contains(t, got.errOut, c.want)
		assert.Empty(t, got.out)
	}
}

func TestHelpAndVersion(t *testing.T) {
	version := outcome{out: "muster 1.2.3\n"}
	assert.Equal(t, version, run(t, "", "--version"))
	for _, name := range []string{"list", "check", "identify", "serve"} {
		assert.Contains(t, run(t, "", "--help").out, "\n  "+name)
		help := run(t, "", name, "--help")
		assert.Zero(t, help.code)
		assert.Contains(t, help.out, "Usage: muster "+name)
		assert.Equal(t, help, run(t, "", "help", name))
		assert.Equal(t, version, run(t, "", name, "--version"))
	}
}

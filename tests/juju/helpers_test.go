package juju_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/juju/errors"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/tests/juju"
)

const serverMetadata = `
name: server
summary: s
description: d
provides:
  out: {interface: i}
  host: {interface: h, scope: container}
peers:
  peer: {interface: p}
resources:
  blob: {type: file, filename: blob}
`

var (
	client = juju.MustParseCharm("name: client\nrequires: {in: {interface: i}}").With(idle)
	helper = juju.MustParseCharm("name: helper\nsubordinate: true\nrequires: {host: {interface: h, scope: container}}").With(idle)
)

func idle(*juju.Context) error { return nil }

// fixture is the applications s and c, with two units each, related.
type fixture struct {
	*juju.Model
	server         *juju.Charm
	s, c           *juju.Application
	s0, s1, c0, c1 *juju.Unit
	rel, peers     *juju.Relation
	// r and p are the values of -r for rel and peers.
	r, p string
	// code, if set, is what the units of s run.
	code juju.Dispatch
}

func newFixture(t *testing.T, options juju.Options) *fixture {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"metadata.yaml": serverMetadata,
		"config.yaml":   "options: {size: {type: int, default: 3, description: d}, name: {type: string, description: d}}",
		"actions.yaml":  "act: {description: d, additionalProperties: false, params: {dry: {type: boolean, default: true}, who: {type: string}}}",
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	server, err := juju.ReadCharm(dir)
	require.NoError(t, err)

	f := &fixture{Model: juju.NewModel(stopper{}, options), code: idle}
	f.server = server.With(func(c *juju.Context) error { return f.code(c) })
	f.s, f.c = f.Deploy("s", f.server, 2), f.Deploy("c", client, 2)
	f.s0, f.s1, f.c0, f.c1 = f.Unit("s/0"), f.Unit("s/1"), f.Unit("c/0"), f.Unit("c/1")
	f.rel, f.peers = f.Relate("s:out", "c:in"), f.s.Relations("peer")[0]
	f.r, f.p = fmt.Sprint(f.rel.ID), fmt.Sprint(f.peers.ID)
	return f
}

func settled(t *testing.T) *fixture {
	f := newFixture(t, juju.Options{})
	f.Settle()
	return f
}

// stopper turns what stops a test into a panic, which refusal can catch.
type stopper struct{}

func (stopper) Helper()                           {}
func (stopper) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }

func refusal(do func()) (message string) {
	defer func() { message, _ = recover().(string) }()
	do()
	return ""
}

// call runs a command line, and gives its output or "exit N: message".
func call(c *juju.Context, line string) string {
	words := strings.Fields(line)
	out, err := c.Run(words[0], nil, words[1:]...)
	var failure *hooktool.ToolError
	if errors.As(err, &failure) {
		return fmt.Sprintf("exit %d: %s", failure.Code, strings.TrimSpace(strings.TrimPrefix(failure.Stderr, "ERROR ")))
	}
	return strings.TrimSpace(string(out))
}

// exec runs command lines in one juju exec, and gives the output of the last,
// or the failure of the commit.
func exec(u *juju.Unit, lines ...string) (out string) {
	record := u.ExecFunc(func(c *juju.Context) error {
		for _, line := range lines {
			out = call(c, line)
		}
		return nil
	})
	if record.Err != nil {
		return record.Err.Error()
	}
	return out
}

// hooksOf names the hooks that one unit ran.
func hooksOf(u *juju.Unit, records []*juju.Record) []string {
	var names []string
	for _, r := range records {
		if r.Unit == u {
			names = append(names, strings.TrimPrefix(strings.Replace(r.String(), "-relation-", "-", 1), u.Name+" "))
		}
	}
	return names
}

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/kubeconfig"
	"github.com/muster-charm/muster/tests/cluster/relay"
)

// typedLine is what the reader gave the juju command, and where.
type typedLine struct {
	dir    string
	words  []string
	answer chan relay.Answer
}

// desk hands each line to the story, which alone may touch the cluster.
type desk struct {
	lines  chan typedLine
	closed chan struct{}
}

// Run implements hooktool.Runner.
func (d desk) Run(_ string, _ []byte, args ...string) ([]byte, error) {
	line := typedLine{args[0], args[1:], make(chan relay.Answer, 1)}
	answer := relay.Answer{Code: 1, Stderr: "ERROR the demo has stopped\n"}
	select {
	case d.lines <- line:
		select {
		case answer = <-line.answer:
		case <-d.closed:
		}
	case <-d.closed:
	}
	if answer.Code != 0 {
		return nil, &hooktool.ToolError{Code: answer.Code, Stderr: answer.Stderr}
	}
	return answer.Stdout, nil
}

// installJuju puts a juju command beside the unit's kubectl.
func (t *tour) installJuju() desk {
	d := desk{make(chan typedLine), make(chan struct{})}
	server, err := relay.Listen()
	t.check(err)
	server.Serve(d)
	t.Cleanup(func() {
		close(d.closed)
		server.Close()
	})
	// Any hook tool relays its arguments.
	script := fmt.Sprintf("#!/bin/sh\nexec env %s %s \"$PWD\" \"$@\" </dev/null\n",
		shellWord(server.Environ()), shellWord(t.cp.Host.Path("/var/lib/juju/tools/juju-log")))
	_, err = t.cp.Host.WriteFile(filepath.Dir(host.Binary)+"/juju", []byte(script), 0o755)
	t.check(err)
	return d
}

// answerJuju serves the reader until Ctrl-C.
func (t *tour) answerJuju(d desk) {
	for {
		select {
		case <-t.ctx.Done():
			return
		case line := <-d.lines:
			out, err := t.juju(line)
			t.cluster.Settle()
			if err != nil {
				line.answer <- relay.Answer{Code: 1, Stderr: fmt.Sprintln("ERROR", err)}
			} else {
				line.answer <- relay.Answer{Stdout: out}
			}
		}
	}
}

func (t *tour) juju(line typedLine) ([]byte, error) {
	if words := line.words; len(words) >= 3 {
		unit, file, _ := strings.Cut(words[1], ":")
		switch {
		case unit != t.cp.Name && unit != application+"/leader":
		case words[0] == "run":
			return t.cp.RunTyped(words[2:])
		case words[0] == "scp" && len(words) == 3 && words[2] == ".":
			return nil, t.fetch(file, line.dir)
		}
	}
	return nil, errors.Errorf("the demo's juju has only:\n  juju run %s/leader ACTION [KEY=VALUE...]\n  juju scp %s:FILE .", application, t.cp.Name)
}

// fetch points a kubeconfig at loopback on its way, as the unit's own address is made up.
func (t *tour) fetch(file, dir string) error {
	content, err := t.cp.Host.ReadFile(filepath.Join("/", file))
	if err != nil {
		return err
	}
	if config, err := kubeconfig.Parse(content); err == nil && config.Token != "" {
		config.Server = t.cp.Host.LocalAPIServer()
		content = config.YAML()
	}
	return os.WriteFile(filepath.Join(dir, filepath.Base(file)), content, 0o600)
}

// Package benchmark has the action cis-benchmark, which runs the operator's
// kube-bench on this unit.
package benchmark

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/kubebench"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/service"
)

const (
	reportsDir = host.UbuntuHome + "/kube-bench-results"
	// workDir holds an archive's files while the action runs. /tmp may forbid programs.
	workDir = host.StateDir + "/kube-bench"
)

// Feature is the action, and what it needs of others.
type Feature struct {
	Running reactive.Input[service.Release]
}

// Handlers implements reactive.Feature.
func (Feature) Handlers() reactive.Schedule { return nil }

// Actions implements reactive.Feature.
func (f Feature) Actions() []reactive.Action {
	return []reactive.Action{reactive.NewAction("cis-benchmark", f.run)}
}

type params struct {
	Apply   string `json:"apply"`
	Config  string `json:"config"`
	Release string `json:"release"`
}

func (f Feature) run(u *reactive.Unit, p params) (reactive.Results, error) {
	if p.Apply != "none" {
		return nil, errors.New("cannot apply remedies, which the next hook would undo: leave apply at none, and put the flags that the report asks for in the *-extra-args options")
	}
	running, err := f.Running(u)
	if errors.Is(err, reactive.Skip) {
		return nil, errors.New("cannot check services that Muster has yet to start: see juju status")
	} else if err != nil {
		return nil, err
	}
	defer os.RemoveAll(u.Host.Path(workDir))
	program, err := findProgram(u, p.Release)
	if err != nil {
		return nil, err
	}
	args, err := checksFlag(u.Host, p.Config, program)
	if err != nil {
		return nil, err
	}
	// Left to itself, it would ask a kubectl that it may not find.
	if _, numbered := service.MinorNumber(running.Minor()); numbered {
		args = append(args, "--version", running.Minor())
	}
	args = append(args, "run", "--targets", "master")

	report, err := u.Host.Run(program, args...)
	if err != nil {
		return nil, errors.Errorf("cannot run kube-bench: %v: install it on the unit, or name it in release", err)
	}
	file := reportsDir + "/results-text-" + u.Now().UTC().Format("20060102-150405")
	if _, err := u.Host.WriteFile(file, report, 0o600); err != nil {
		return nil, err
	}
	results := reactive.Results{
		"cmd":    program + " " + strings.Join(args, " "),
		"report": fmt.Sprintf("juju scp %s:%s .", u.Env.Unit, file),
	}
	summary := kubebench.Summary(report)
	if summary == "" {
		return results, errors.New("cannot find totals in what kube-bench printed: see the report")
	}
	results["summary"] = summary
	return results, nil
}

// findProgram returns what to run, having unpacked it if release is an archive.
func findProgram(u *reactive.Unit, release string) (string, error) {
	dir := u.Host.Path(workDir)
	switch {
	case release == "":
		return kubebench.Program, nil
	case filepath.IsAbs(release) && !strings.HasSuffix(release, "gz"):
		return u.Host.Path(release), nil
	}
	if err := os.RemoveAll(dir); err != nil {
		return "", err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	program := filepath.Join(dir, kubebench.Program)
	if filepath.IsAbs(release) {
		archive, err := os.Open(u.Host.Path(release))
		if err != nil {
			return "", errors.Annotate(err, "cannot read release")
		}
		defer archive.Close()
		return program, kubebench.Unpack(archive, dir)
	}
	proxy, err := model.Proxy(u)
	if err != nil {
		return "", err
	}
	archive, err := kubebench.Download(u.Context(), release, proxy.For)
	if err != nil {
		return "", err
	}
	return program, kubebench.Unpack(bytes.NewReader(archive), dir)
}

// checksFlag names the folder of benchmarks: config, or else one beside the
// program. With neither, kube-bench looks in /etc/kube-bench.
func checksFlag(h *host.Host, config, program string) ([]string, error) {
	if config != "" {
		if !filepath.IsAbs(config) || !h.Exists(config+"/config.yaml") {
			return nil, errors.New("cannot use config: give the absolute path of a folder on the unit that has kube-bench's config.yaml")
		}
		return []string{"--config-dir", h.Path(config)}, nil
	}
	beside := filepath.Join(filepath.Dir(program), kubebench.Checks)
	if _, err := os.Stat(beside); err == nil && filepath.IsAbs(program) {
		return []string{"--config-dir", beside}, nil
	}
	return nil, nil
}

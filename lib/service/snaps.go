package service

import (
	"slices"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/templates"
)

// snaps runs the services from the snaps of one channel.
type snaps struct{ channel string }

func (snaps) unit(name Name) string { return "snap." + string(name) + ".daemon.service" }

func (snaps) binary(name Name) string { return "/snap/" + string(name) + "/current/" + string(name) }

func (snaps) reads(name Name) []string {
	return []string{"/var/snap/" + string(name) + "/current/args"}
}

func (s snaps) definition(_ *host.Host, name Name, _ []string) File {
	return Public(unitDir+s.unit(name)+".d/always-restart.conf", templates.SnapDropIn())
}

// bashEscapes protects a value inside double quotes. A snap's wrapper has bash
// split its args setting into an array.
var bashEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "$", `\$`, "`", "\\`")

func (snaps) setArgs(h *host.Host, name Name, args []string) error {
	words := make([]string, len(args))
	for i, arg := range args {
		flag, value, _ := strings.Cut(arg, "=")
		words[i] = flag + `="` + bashEscapes.Replace(value) + `"`
	}
	if _, err := h.Run("snap", "set", string(name), "args="+strings.Join(words, " ")); err != nil {
		return err
	}
	h.Changed("set the arguments of snap %s", name)
	return nil
}

func (s snaps) install(h *host.Host, refresh bool) error {
	listed, err := listSnaps(h)
	if err != nil {
		return err
	}
	for _, name := range Programs() {
		verb := "install"
		if have, installed := listed[name]; installed {
			if !refresh && fullChannel(have.channel) == fullChannel(s.channel) {
				continue
			}
			verb = "refresh"
		}
		args := []string{verb, string(name), "--channel=" + s.channel}
		if name == Kubelet || name == Proxy || name == Kubectl {
			args = append(args, "--classic")
		}
		if name == Kubectl && verb == "refresh" {
			args = append(args, "--ignore-running")
		}
		if _, err := h.Run("snap", args...); err != nil {
			return errors.Annotatef(err, "cannot %s snap %s from channel %s", verb, name, s.channel)
		}
		h.Changed("ran snap %s", strings.Join(args, " "))
	}
	return unlinkKubectl(h)
}

func (snaps) version(h *host.Host) (string, error) {
	listed, err := listSnaps(h)
	return strings.TrimPrefix(listed[APIServer].version, "v"), err
}

type listedSnap struct{ version, channel string }

func listSnaps(h *host.Host) (map[Name]listedSnap, error) {
	out, err := h.Run("snap", "list")
	if err != nil {
		return nil, errors.Annotate(err, "cannot list the snaps")
	}
	listed := map[Name]listedSnap{}
	for line := range strings.Lines(string(out)) {
		// The columns are Name, Version, Rev, Tracking, Publisher and Notes.
		if columns := strings.Fields(line); len(columns) >= 4 {
			listed[Name(columns[0])] = listedSnap{version: columns[1], channel: columns[3]}
		}
	}
	return listed, nil
}

// fullChannel spells a channel as snapd does, with both its track and its risk.
func fullChannel(channel string) string {
	first, _, more := strings.Cut(channel, "/")
	switch {
	case slices.Contains([]string{"stable", "candidate", "beta", "edge"}, first):
		return "latest/" + channel
	case channel != "" && !more:
		return channel + "/stable"
	}
	return channel
}

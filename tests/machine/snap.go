package machine

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/muster-charm/muster/tests/kubebin"
)

const latestTrack = "1.35"

// store holds the snaps that can be installed.
var store = map[string]struct{ classic, daemon bool }{
	"kube-apiserver":          {daemon: true},
	"kube-controller-manager": {daemon: true},
	"kube-scheduler":          {daemon: true},
	"kubelet":                 {classic: true, daemon: true},
	"kube-proxy":              {classic: true, daemon: true},
	"kubectl":                 {classic: true},
	"cdk-addons":              {},
}

// channelPattern matches the channels that the store has: 1.18 to 1.36, and latest.
var channelPattern = regexp.MustCompile(`^(latest|1\.(?:1[89]|2\d|3[0-6]))/(stable|candidate|beta|edge)$`)

type snap struct {
	channel, version string
	revision         int
	config           map[string]string
}

func (m *Machine) snap(args []string) (string, error) {
	operands, flags, err := splitFlags(args, "--channel", "--classic", "--ignore-running")
	if err != nil {
		return "", err
	}
	if slices.Equal(operands, []string{"list"}) {
		return m.snapList(), nil
	}
	if len(operands) < 2 {
		return "", exit(64, "error: the required argument `<snap>` was not provided")
	}
	verb, name, rest := operands[0], operands[1], operands[2:]
	installed := m.snaps[name]
	switch {
	case !slices.Contains([]string{"install", "refresh", "set", "get"}, verb):
		return "", exit(64, "error: unknown command %q, see 'snap help'.", verb)
	case (verb == "install" || verb == "refresh") && len(rest) > 0:
		return "", exit(1, "error: a single snap name is needed to specify mode or channel flags")
	case verb == "install" && installed != nil:
		return "", nil // The real one only prints a hint, and leaves the channel as it is.
	case verb == "install":
		return "", m.snapInstall(name, cmp.Or(flags["--channel"], "latest/stable"), flags["--classic"] != "")
	case installed == nil:
		return "", exit(1, "error: snap %q is not installed", name)
	case verb == "refresh":
		return "", m.snapRefresh(name, installed, cmp.Or(flags["--channel"], installed.channel))
	case len(rest) == 0:
		return "", exit(64, "error: the required argument `<key>` was not provided")
	case verb == "set":
		return "", m.snapSet(name, rest)
	}
	value, ok := installed.config[rest[0]]
	if !ok {
		return "", exit(1, "error: snap %q has no %q configuration option", name, rest[0])
	}
	return value + "\n", nil
}

func (m *Machine) snapList() string {
	if len(m.snaps) == 0 {
		return ""
	}
	list := "Name  Version  Rev  Tracking  Publisher  Notes\n"
	for _, name := range slices.Sorted(maps.Keys(m.snaps)) {
		s, notes := m.snaps[name], "-"
		if store[name].classic {
			notes = "classic"
		}
		list += fmt.Sprintf("%s  %s  %d  %s  canonical**  %s\n", name, s.version, s.revision, s.channel, notes)
	}
	return list
}

func daemonOf(snap string) string { return "snap." + snap + ".daemon.service" }

func (m *Machine) snapProgram(name string) string {
	return m.Host.Path("/snap/" + name + "/current/" + name)
}

func (m *Machine) snapArgsFile(name string) string {
	return m.Host.Path("/var/snap/" + name + "/current/args")
}

// snapInstall leaves a daemon enabled, and failing until it is given arguments.
func (m *Machine) snapInstall(name, channel string, classic bool) error {
	listing, ok := store[name]
	if !ok {
		return exit(1, "error: snap %q not found", name)
	}
	if listing.classic && !classic {
		return exit(1, "error: This revision of snap %q was published using classic confinement. If you want to proceed repeat the command including --classic.", name)
	}
	s := &snap{config: map[string]string{}}
	if err := m.snapRefresh(name, s, channel); err != nil {
		return err
	}
	m.snaps[name] = s
	if !listing.daemon {
		return nil
	}
	text := fmt.Sprintf("[Service]\nExecStart=%q\nRestart=on-failure\n[Install]\nWantedBy=multi-user.target\n",
		strings.ReplaceAll(m.snapProgram(name), "%", "%%"))
	if err := writeFile(m.Host.Path(unitDir+"/"+daemonOf(name)), text); err != nil {
		return err
	}
	daemon := m.unit(daemonOf(name))
	if err := m.setEnabled("enable", []*unit{daemon}); err != nil {
		return err
	}
	return m.start(daemon)
}

// snapRefresh restarts a running daemon if the channel has another revision.
func (m *Machine) snapRefresh(name string, s *snap, channel string) error {
	match := channelPattern.FindStringSubmatch(channel)
	if match == nil {
		return exit(1, "error: snap %q is not available on channel %q", name, channel)
	}
	version := strings.Replace(match[1], "latest", latestTrack, 1) + ".0"
	if s.channel = channel; s.version == version {
		return nil
	}
	s.version = version
	s.revision++
	program := versionScript("v" + version)
	if len(m.live) > 0 && slices.Contains(kubebin.Kubernetes, name) {
		bins, err := kubebin.Find()
		if err != nil {
			return err
		}
		program = kubebin.Wrapper(bins[name])
	}
	if err := writeFile(m.snapProgram(name), program); err != nil {
		return err
	}
	if daemon := m.unit(daemonOf(name)); daemon.up() {
		m.reload()
		return m.restart(daemon)
	}
	return nil
}

func (m *Machine) snapSet(name string, pairs []string) error {
	config := m.snaps[name].config
	for _, pair := range pairs {
		key, value, ok := strings.Cut(pair, "=")
		if !ok {
			return exit(1, "error: invalid configuration: %q (want key=value)", pair)
		}
		config[key] = value
	}
	// This is the work of the snap's configure hook, which restarts nothing.
	return writeFile(m.snapArgsFile(name), config["args"]+"\n")
}

var (
	// shellPart matches what a shell reads as literal text: a quoted string,
	// an escaped character, or characters that mean nothing to it.
	shellPart   = regexp.MustCompile("(?s)^(?:'([^']*)'|\"((?:[^\"\\\\$`]|\\\\.)*)\"|\\\\(.)|([-\\w=:,./@%+]+))")
	shellEscape = strings.NewReplacer(`\"`, `"`, `\\`, `\`, `\$`, `$`, "\\`", "`")
)

// snapArgs splits a snap's arguments as the shell in its daemon does, but
// refuses text that the shell would expand or run.
func (m *Machine) snapArgs(name string) ([]string, error) {
	content, err := os.ReadFile(m.snapArgsFile(name))
	if err != nil {
		return nil, err
	}
	var args []string
	for text := strings.TrimSpace(string(content)); text != ""; text = strings.TrimSpace(text) {
		var arg string
		for text != "" && !strings.ContainsAny(text[:1], " \t\n") {
			part := shellPart.FindStringSubmatch(text)
			if part == nil {
				return nil, errors.New("the snap's shell would not read its args as plain text")
			}
			arg += part[1] + shellEscape.Replace(part[2]) + part[3] + part[4]
			text = text[len(part[0]):]
		}
		args = append(args, arg)
	}
	return args, nil
}

package realjuju

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/juju/charm/v12"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v2"

	"github.com/muster-charm/muster/tests/juju"
)

const (
	source       = "../.."
	controlPlane = "kubernetes-control-plane"
)

// command is a juju command that the manual gives.
type command struct {
	page, line string
	// args stops before any pipe, redirection or comment.
	args []string
}

var (
	continuation = regexp.MustCompile(`\\\n[#\s]*`)
	// A command starts a line, a comment or a code span. In a span, a lone
	// subcommand is a mention, and no command.
	commandPattern = regexp.MustCompile("(?m)^(?:#  )?[ \t]*(juju [a-z-]+(?: .*)?)$|`(juju [a-z-]+ [^`]+)`|\\$\\((juju [^)]+)\\)")
	wordPattern    = regexp.MustCompile(`(?:'[^']*'|"[^"]*"|[^\s'"])+`)
	quotedPattern  = regexp.MustCompile(`'([^']*)'|"([^"]*)"`)
	operator       = regexp.MustCompile(`^([|>&;#]|<$|<<|2>)`)
)

func documentedCommands(t *testing.T) []command {
	var commands []command
	root := os.DirFS(source)
	for _, pattern := range []string{"*.md", "docs/*/*.md", "overlays/*.yaml"} {
		pages, err := fs.Glob(root, pattern)
		require.NoError(t, err)
		for _, page := range pages {
			text, err := fs.ReadFile(root, page)
			require.NoError(t, err)
			for _, match := range commandPattern.FindAllStringSubmatch(continuation.ReplaceAllString(string(text), ""), -1) {
				line := strings.Join(match[1:], "")
				words := wordPattern.FindAllString(line, -1)[1:]
				if end := slices.IndexFunc(words, operator.MatchString); end >= 0 {
					words = words[:end]
				}
				for i, word := range words {
					words[i] = quotedPattern.ReplaceAllString(word, "$1$2")
				}
				commands = append(commands, command{page, line, words})
			}
		}
	}
	require.Greater(t, len(commands), 50)
	return commands
}

// The real client checks these only once it has a model, or only in Juju 4.
func TestTheManualsCommandsSuitJujuAndTheCharm(t *testing.T) {
	muster, err := juju.ReadCharm(source)
	require.NoError(t, err)
	for _, c := range documentedCommands(t) {
		where := c.page + ": " + c.line
		assert.NotContains(t, c.args, "--watch", "%s: Juju 4 has no such flag", where)
		for _, arg := range c.args {
			if path := strings.TrimPrefix(arg, "--path="); strings.HasSuffix(path, ".charm") {
				assert.True(t, strings.HasPrefix(path, ".") || filepath.IsAbs(path), "%s: a local charm's path starts with ./", where)
			}
		}
		if len(c.args) < 3 || !strings.HasPrefix(c.args[1], controlPlane) || strings.ToUpper(c.args[2]) == c.args[2] {
			continue
		}
		switch c.args[0] {
		case "run":
			assertAction(t, muster.Actions, c.args[2], c.args[3:], where)
		case "config":
			for _, setting := range c.args[2:] {
				if name, _, _ := strings.Cut(setting, "="); name != "name" && !strings.HasPrefix(name, "-") {
					assert.Contains(t, muster.Config.Options, name, where)
				}
			}
		}
	}
}

// assertAction reads each parameter as YAML, as the client does.
func assertAction(t *testing.T, actions *charm.Actions, name string, args []string, where string) {
	spec, declared := actions.ActionSpecs[name]
	if !assert.True(t, declared, "%s: no such action", where) {
		return
	}
	params := map[string]any{}
	for _, arg := range args {
		key, text, isParam := strings.Cut(arg, "=")
		if !isParam || strings.HasPrefix(key, "-") {
			continue
		}
		var value any = text
		if !slices.Contains(args, "--string-args") {
			assert.NoError(t, yaml.Unmarshal([]byte(text), &value), where)
		}
		params[key] = value
	}
	// A command in a sentence may leave its parameters to the reader.
	if len(params) > 0 {
		assert.NoError(t, spec.ValidateParams(params), where)
	}
}

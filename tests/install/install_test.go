// Package install_test installs the muster command as the manual says, from a
// repository of its own that holds the working tree.
package install_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	top  = "../.."
	page = "docs/how-to/install-the-command.md"
	tag  = "v0.1.0"
)

// gitConfig stands in for the user's, and keeps Git off the network.
const gitConfig = `[user]
name = Test
email = test@example.test
[protocol]
allow = never
[protocol "file"]
allow = always
`

func read(t *testing.T, name string) string {
	text, err := os.ReadFile(filepath.Join(top, name))
	require.NoError(t, err)
	return string(text)
}

// shell runs a script in dir, and returns what it prints.
func shell(t *testing.T, dir, script string, env ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), env...), &stderr
	out, err := cmd.Output()
	require.NoError(t, err, "%s\n%s%s", script, out, &stderr)
	return strings.TrimSpace(string(out))
}

func assertWorks(t *testing.T, home, muster string) {
	t.Helper()
	assert.Equal(t, "muster "+tag, shell(t, home, muster+" version"))
	listed := shell(t, home, "echo 6b1f0c9d2e8a47f3b5c4d7e9a0f1b2c3,ann,1001 >tokens.csv; "+muster+" list tokens.csv")
	assert.Regexp(t, `1001 +active +ann`, listed)
}

func TestTheCommandInstallsOutsideTheCheckout(t *testing.T) {
	recipes := regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(read(t, page), -1)
	require.Len(t, recipes, 2)

	config, clone := filepath.Join(t.TempDir(), "gitconfig"), t.TempDir()
	require.NoError(t, os.WriteFile(config, []byte(gitConfig), 0o600))
	t.Setenv("GIT_CONFIG_GLOBAL", config)
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	// With the charm's flags, what has been compiled for it is used again.
	t.Setenv("CGO_ENABLED", "0")
	t.Setenv("GOFLAGS", "-trimpath")
	source, err := filepath.Abs(top)
	require.NoError(t, err)
	shell(t, clone, `git init -q; git --work-tree="$SOURCE" add -A; git commit -qm Muster; git tag `+tag+`; git reset -q --hard`, "SOURCE="+source)

	t.Run("from the archive", func(t *testing.T) {
		shell(t, clone, "make archive GOARCH="+runtime.GOARCH)
		home, archive := t.TempDir(), "muster_linux_"+runtime.GOARCH+".tar.gz"
		require.NoError(t, os.Rename(filepath.Join(clone, "dist", archive), filepath.Join(home, archive)))
		assert.ElementsMatch(t, []string{"muster", "LICENSE", "README.md"}, strings.Fields(shell(t, home, "tar -tzf "+archive)))
		shell(t, home, strings.ReplaceAll(recipes[0][1], "amd64", runtime.GOARCH), "HOME="+home)
		assertWorks(t, home, ".local/bin/muster")
	})

	t.Run("with go install", func(t *testing.T) {
		// The user's module cache serves as the proxy, so it never gets this made-up release.
		// The graph puts every go.mod in it that an installation reads.
		downloads := shell(t, clone, "go mod graph >/dev/null; go env GOMODCACHE") + "/cache/download"
		// As a release, Muster's own packages are compiled anew, which is quicker unoptimised.
		const flags = "GOFLAGS=-trimpath -modcacherw '-gcflags=github.com/muster-charm/muster/...=-N -l -dwarf=false' -ldflags=-w"
		home := t.TempDir()
		shell(t, home, recipes[1][1], "URL=file://"+clone, "GOBIN="+filepath.Join(home, "bin"),
			"GOMODCACHE="+t.TempDir(), flags, "GOPROXY=file://"+downloads, "GOSUMDB=off")
		assertWorks(t, home, "bin/muster")
	})
}

func TestTheManualAsksForTheGoOfGoMod(t *testing.T) {
	want := regexp.MustCompile(`(?m)^go (\S+)`).FindStringSubmatch(read(t, "go.mod"))[1]
	for _, name := range []string{"docs/how-to/deploy.md", page} {
		named := regexp.MustCompile(`\bGo\s+(1(?:\.\d+)+)`).FindAllStringSubmatch(read(t, name), -1)
		assert.NotEmpty(t, named, name)
		for _, version := range named {
			assert.Equal(t, want, version[1], name)
		}
	}
}

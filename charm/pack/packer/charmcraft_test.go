package packer

import (
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"testing"

	"github.com/juju/charm/v12"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"

	"github.com/muster-charm/muster/lib/host"
)

const top = "../../.."

func readTop(t *testing.T, name string) []byte {
	text, err := os.ReadFile(filepath.Join(top, name))
	require.NoError(t, err)
	return text
}

func TestCharmcraftYAML(t *testing.T) {
	var project struct {
		Type      string
		Platforms map[string]struct{}
		Parts     map[string]struct {
			Snaps []string `yaml:"build-snaps"`
			Build string   `yaml:"override-build"`
		}
		Rest map[string]yaml.Node `yaml:",inline"`
	}
	require.NoError(t, yaml.Unmarshal(readTop(t, "charmcraft.yaml"), &project))
	require.Len(t, project.Parts, 1)
	part := project.Parts["muster"]

	t.Run("repeats nothing of the other YAML files, which Charmcraft would refuse", func(t *testing.T) {
		assert.Equal(t, "charm", project.Type)
		assert.Empty(t, slices.Collect(maps.Keys(project.Rest)))
	})

	t.Run("has the packer's platforms and go.mod's Go", func(t *testing.T) {
		var platforms []string
		for _, release := range ubuntuReleases {
			for _, arch := range architectures {
				platforms = append(platforms, "ubuntu@"+release+":"+arch)
			}
		}
		assert.Equal(t, platforms, slices.Sorted(maps.Keys(project.Platforms)))
		minor := regexp.MustCompile(`(?m)^go (1\.\d+)`).FindSubmatch(readTop(t, "go.mod"))[1]
		assert.Equal(t, []string{"go/" + string(minor) + "/stable"}, part.Snaps)
	})

	t.Run("builds the charm of metadata.yaml, without links", func(t *testing.T) {
		dir := t.TempDir()
		build := exec.CommandContext(t.Context(), "sh", "-eu", "-c", part.Build)
		build.Dir = top
		build.Env = append(os.Environ(), "CRAFT_ARCH_BUILD_FOR="+runtime.GOARCH, "CRAFT_PART_BUILD="+t.TempDir(), "CRAFT_PART_INSTALL="+dir)
		out, err := build.CombinedOutput()
		require.NoError(t, err, "%s", out)

		for _, name := range sourceFiles {
			built, err := os.ReadFile(filepath.Join(dir, name))
			require.NoError(t, err)
			assert.Equal(t, string(readTop(t, name)), string(built))
		}
		assert.NoFileExists(t, filepath.Join(dir, "manifest.yaml"))
		ch, err := charm.ReadCharmDir(dir)
		require.NoError(t, err)
		for hook := range ch.Meta().Hooks() {
			info, err := os.Lstat(filepath.Join(dir, "hooks", hook))
			require.NoError(t, err)
			assert.Equal(t, fs.FileMode(0o100), info.Mode()&(fs.ModeType|0o100), "%s is not a script", hook)
		}

		// With no hook tool on PATH, a hook gets as far as its first call to Juju.
		machine := host.Host{Root: t.TempDir(), Hostname: "cp-0"}
		hook := exec.Command("hooks/update-status")
		hook.Dir, hook.Env = dir, []string{"PATH=" + t.TempDir(), "JUJU_UNIT_NAME=cp/0", machine.Environ()}
		out, _ = hook.CombinedOutput()
		assert.Contains(t, string(out), "executable file not found")
	})
}

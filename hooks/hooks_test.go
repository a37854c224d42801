package hooks

import (
	"go/build"
	"io/fs"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/juju/errors"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const internal = "github.com/muster-charm/muster/hooks/internal/"

// imports returns what each package of the module imports, tests apart.
func imports(t *testing.T) map[string][]string {
	all := map[string][]string{}
	require.NoError(t, filepath.WalkDir("..", func(dir string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		if name := entry.Name(); name == "testdata" || name == "dist" || name != ".." && name[0] == '.' {
			return fs.SkipDir
		}
		p, err := build.ImportDir(dir, 0)
		if errors.HasType[*build.NoGoError](err) {
			return nil
		}
		all[strings.TrimPrefix(dir, "../")] = p.Imports
		return err
	}))
	return all
}

func TestImportsPointOneWay(t *testing.T) {
	module, all := strings.TrimSuffix(internal, "hooks/internal/"), imports(t)
	require.Contains(t, all["hooks/internal/delivery"], internal+"ledger")
	depth := map[string]int{"tests": 0, "charm": 1, "hooks": 2, "lib": 3, "templates": 3}
	top := func(dir string) string { return strings.Split(dir, "/")[0] }

	for dir, paths := range all {
		for _, imported := range paths {
			target, ours := strings.CutPrefix(imported, module)
			if !ours {
				continue
			}
			assert.LessOrEqual(t, depth[top(dir)], depth[top(target)], "%s imports %s", dir, target)
			if feature, isFeature := strings.CutPrefix(imported, internal); isFeature && dir != "hooks" {
				assert.Contains(t, []string{"phase", "model", "ledger"}, feature, "%s imports a feature; have hooks hand it the value", dir)
			}
			if target == "lib/stock" && top(dir) == "hooks" {
				assert.Equal(t, "hooks/internal/takeover", dir, "only takeover knows the stock charm")
			}
		}
	}
}

func TestEveryFeatureIsHandedAllThatItNeeds(t *testing.T) {
	for _, f := range features {
		for field, value := range reflect.ValueOf(f).Fields() {
			assert.False(t, value.IsZero(), "%T.%s", f, field.Name)
		}
	}
}

func TestEveryHandlerHasAPhaseThatRunsAndANameOfItsOwn(t *testing.T) {
	var names []string
	for _, f := range features {
		for slot, handlers := range f.Handlers() {
			assert.Contains(t, slices.Concat(charm.Phases, removal.Phases), slot, "%T", f)
			for _, h := range handlers {
				assert.NotContains(t, names, h.Name)
				names = append(names, h.Name)
			}
		}
	}
}

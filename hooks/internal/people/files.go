package people

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"regexp"
	"strings"

	"github.com/muster-charm/muster/hooks/internal/ledger"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/kubeconfig"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/sets"
	"github.com/muster-charm/muster/lib/token"
)

// maxKubeconfigBytes is more than any kubeconfig that Muster writes.
const maxKubeconfigBytes = 1 << 20

const (
	fileSuffix = "-kubeconfig"
	// maxStem leaves room, in the 255 bytes of a file's name, for the suffix and
	// for the name under which the file is written.
	maxStem = 239
)

var unsafeInPath = regexp.MustCompile(`[^a-zA-Z0-9:@._+-]`)

// kubeconfigFile is a path that needs no quotes in a shell. No two names have
// the same: % is escaped too, and only a name that was cut short has %%.
func kubeconfigFile(name string) string {
	stem := unsafeInPath.ReplaceAllStringFunc(name, func(char string) string {
		return "%" + strings.ReplaceAll(fmt.Sprintf("% X", char), " ", "%")
	})
	if len(stem) > maxStem {
		stem = fmt.Sprintf("%.100s%%%%%x", stem, sha256.Sum256([]byte(name)))
	}
	return host.UbuntuHome + "/" + stem + fileSuffix
}

// kubeconfigs returns the files that were handed out on this unit, with their
// tokens. The directory is the login user's, who may keep anything there.
func kubeconfigs(h *host.Host) map[string]token.Value {
	found := map[string]token.Value{}
	for _, file := range h.Glob(host.UbuntuHome + "/*" + fileSuffix) {
		if info, err := os.Lstat(h.Path(file)); err != nil || !info.Mode().IsRegular() || info.Size() > maxKubeconfigBytes {
			continue
		}
		data, _ := h.ReadFile(file) // What cannot be read does not parse.
		if config, err := kubeconfig.Parse(data); err == nil && file == kubeconfigFile(config.User) {
			found[file] = config.Token
		}
	}
	return found
}

// removeDeadKubeconfigs deletes a person's kubeconfig when its token is gone,
// on whichever unit was the leader when it was written.
func removeDeadKubeconfigs(u *reactive.Unit, l *identity.Ledger) error {
	files := kubeconfigs(u.Host)
	if len(files) == 0 {
		return nil
	}
	if next, err := ledger.Next(u); err == nil {
		l = next.Ledger
	}
	index := l.Index()
	maps.DeleteFunc(files, func(_ string, value token.Value) bool { return !index.Dead(value) })
	return u.Host.RemoveEach(sets.Sorted(files)...)
}

func removeAllKubeconfigs(u *reactive.Unit) error {
	return u.Host.RemoveEach(sets.Sorted(kubeconfigs(u.Host))...)
}

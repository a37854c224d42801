package hooks

import (
	"os"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/kubeconfig"
	"github.com/muster-charm/muster/lib/reactive"
)

// maxKubeconfigBytes is more than any kubeconfig that Muster writes.
const maxKubeconfigBytes = 1 << 20

func userKubeconfigFile(name string) string { return host.UbuntuHome + "/" + name + "-kubeconfig" }

// removeDeadKubeconfigs deletes a person's kubeconfig when its token is gone,
// on whichever unit was the leader when it was written.
var removeDeadKubeconfigs = reactive.Handler{
	Name: "remove-dead-kubeconfigs",
	When: []reactive.Condition{serving.Known},
	Run: func(u *reactive.Unit) error {
		files := u.Host.Glob(userKubeconfigFile("*"))
		if len(files) == 0 {
			return nil
		}
		s, _ := serving.Of(u)
		ledger := s.ledger
		if l, err := nextLedger.Of(u); err == nil {
			ledger = l.Ledger
		}
		screen := ledger.Screen()
		for _, file := range files {
			config, ours := readUserKubeconfig(u, file)
			if err := screen.Check(config.Token); !ours || err == nil || errors.Is(err, identity.ErrKnown) {
				continue
			}
			if _, err := u.Host.Remove(file); err != nil {
				return err
			}
		}
		return nil
	},
}

// readUserKubeconfig reports false for a file that user-create did not write.
// The directory is the login user's, who may keep anything there.
func readUserKubeconfig(u *reactive.Unit, file string) (kubeconfig.Config, bool) {
	if info, err := os.Lstat(u.Host.Path(file)); err != nil || !info.Mode().IsRegular() || info.Size() > maxKubeconfigBytes {
		return kubeconfig.Config{}, false
	}
	data, err := u.Host.ReadFile(file)
	if err != nil {
		return kubeconfig.Config{}, false
	}
	config, err := kubeconfig.Parse(data)
	return config, err == nil && file == userKubeconfigFile(config.User)
}

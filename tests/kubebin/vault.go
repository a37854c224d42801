package kubebin

import (
	"context"
	"runtime"
	"sync"
)

// Vault returns "vault". It looks and installs as Find does.
func Vault() (Binaries, error) { return foundVault() }

var foundVault = sync.OnceValues(func() (Binaries, error) {
	const version = "2.0.1"
	const stem = "https://releases.hashicorp.com/vault/" + version + "/vault_" + version
	return newFinder(suite{
		name: "Vault", dir: "vault", programs: []string{"vault"}, fromPackages: fromConda("vault=" + version), manager: "micromamba",
	}, []release{{url: stem + "_" + runtime.GOOS + "_" + runtime.GOARCH + ".zip", sums: stem + "_SHA256SUMS"}}).find(context.Background())
})

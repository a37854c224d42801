package cluster

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"fmt"
	"os"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/muster-charm/muster/charm/pack/packer"
	"github.com/muster-charm/muster/tests/juju"
	"github.com/muster-charm/muster/tests/kubebin"
	"github.com/muster-charm/muster/tests/machine"
)

// What all the clusters of a process share, each made on first use.
var (
	cniPluginsResource    = sync.OnceValues(machine.CNIPluginsResource)
	dryKubernetesResource = sync.OnceValues(func() ([]byte, error) { return machine.KubernetesResource("v" + kubebin.Version) })

	realKubernetesResource = sync.OnceValues(func() ([]byte, error) {
		binaries, err := kubebin.Find()
		if err != nil {
			return nil, err
		}
		return binaries.ServerTarball()
	})

	sourceCharm = sync.OnceValues(func() (*juju.Charm, error) {
		source, err := packer.Source(context.Background())
		if err != nil {
			return nil, err
		}
		return juju.ReadCharm(source)
	})

	madeWorkDir atomic.Pointer[string]
	workDir     = sync.OnceValues(func() (string, error) {
		dir, err := os.MkdirTemp(quickTempDir(), "muster")
		madeWorkDir.Store(&dir)
		return dir, err
	})
)

// signingKeys are slow to make, so each cluster's nth is the same.
var signingKeys struct {
	sync.Mutex
	made []*rsa.PrivateKey
}

func (c *Cluster) nextSigningKey() (*rsa.PrivateKey, error) {
	signingKeys.Lock()
	defer signingKeys.Unlock()
	if c.signingKeys == len(signingKeys.made) {
		key, err := rsa.GenerateKey(rand.Reader, 2048)
		if err != nil {
			return nil, err
		}
		signingKeys.made = append(signingKeys.made, key)
	}
	c.signingKeys++
	return signingKeys.made[c.signingKeys-1], nil
}

// quickTempDir prefers memory, since every atomic write syncs twice.
func quickTempDir() string {
	const memory, enough = "/dev/shm", 2 << 30
	var stat unix.Statfs_t
	usable := os.Getenv("TMPDIR") == "" && unix.Access(memory, unix.W_OK) == nil && unix.Statfs(memory, &stat) == nil &&
		stat.Flags&unix.ST_NOEXEC == 0 && stat.Bavail*uint64(stat.Bsize) >= enough
	if usable {
		return memory
	}
	return os.TempDir()
}

// Main is the body of a TestMain: it runs the tests, and then Shutdown.
func Main(m interface{ Run() int }) {
	code := m.Run()
	Shutdown()
	os.Exit(code)
}

// Shutdown stops the servers and removes the files that clusters share. Call it
// once, after every cluster has been cleaned up.
func Shutdown() {
	stopSharedAPIs()
	if dir := madeWorkDir.Load(); dir != nil {
		if err := os.RemoveAll(*dir); err != nil {
			fmt.Fprintln(os.Stderr, "cannot remove the clusters' files:", err)
		}
	}
}

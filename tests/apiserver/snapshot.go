package apiserver

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/tests/kubebin"
)

// Save writes a snapshot of etcd to a file.
func (e *Etcd) Save(ctx context.Context, file string) (err error) {
	var identity []string
	if e.CA != nil {
		identity, err = fileFlags(e.dir, "etcdctl", map[string][]byte{"cacert": e.CA.Cert, "cert": e.Client.Cert, "key": e.Client.Key})
		if err != nil {
			return err
		}
	}
	return snapshot(ctx, "save", file, append(identity, "--endpoints="+e.URL, "--dial-timeout="+startTimeout.String()))
}

// Restore stops etcd, and starts it with the data of a snapshot in place of its
// own. Its revision goes back too, so stop the API servers first.
func (e *Etcd) Restore(ctx context.Context, file string) error {
	e.Stop()
	if err := os.RemoveAll(e.dataDir()); err != nil {
		return err
	}
	if err := snapshot(ctx, "restore", file, e.member); err != nil {
		return err
	}
	return e.launch(ctx)
}

func snapshot(ctx context.Context, verb, file string, flags []string) error {
	bins, err := kubebin.Find()
	if err != nil {
		return err
	}
	program := bins["etcdctl"]
	// From 3.6 on, only etcdutl restores.
	if etcdutl, err := exec.LookPath(filepath.Join(filepath.Dir(program), "etcdutl")); err == nil && verb == "restore" {
		program = etcdutl
	}
	cmd := exec.CommandContext(ctx, program, append([]string{"snapshot", verb, file}, flags...)...)
	cmd.Env = []string{"ETCDCTL_API=3"}
	out, err := cmd.CombinedOutput()
	return errors.Annotatef(err, "cannot %s a snapshot of etcd: %s", verb, out)
}

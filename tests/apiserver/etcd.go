package apiserver

import (
	"context"
	"crypto/tls"
	"os/exec"
	"path/filepath"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/tests/kubebin"
	"github.com/muster-charm/muster/tests/pki"
	"github.com/muster-charm/muster/tests/proc"
)

// Etcd is a real one-member etcd that, like the etcd charm's, serves only TLS
// and only to clients with a certificate.
type Etcd struct {
	URL    string
	CA     *pki.CA
	Client pki.Pair

	process *proc.Process
}

// StartEtcd starts etcd with its data and log in dir, and waits until it is
// healthy. ctx bounds only that wait. If ca is nil, etcd gets one of its own.
func StartEtcd(ctx context.Context, dir string, ca *pki.CA) (*Etcd, error) {
	bins, err := kubebin.Find()
	if err != nil {
		return nil, err
	}
	if ca == nil {
		if ca, err = pki.NewCA("etcd"); err != nil {
			return nil, err
		}
	}
	var clientPort, peerPort int
	if err := proc.ReservePorts(&clientPort, &peerPort); err != nil {
		return nil, err
	}
	e := &Etcd{URL: "https://" + host.LocalAddress(clientPort), CA: ca}
	if e.Client, err = ca.Client("client"); err != nil {
		return nil, err
	}
	identity, err := e.Client.TLS()
	if err != nil {
		return nil, errors.Annotate(err, "cannot load etcd's client certificate")
	}
	serving, err := ca.Server("etcd", host.Loopback)
	if err != nil {
		return nil, err
	}
	files, err := fileFlags(dir, "etcd", map[string][]byte{
		"trusted-ca-file": ca.Cert, "cert-file": serving.Cert, "key-file": serving.Key,
	})
	if err != nil {
		return nil, err
	}
	peerURL := "http://" + host.LocalAddress(peerPort)
	cmd := exec.Command(bins["etcd"], append(files,
		"--data-dir="+filepath.Join(dir, "etcd-data"), "--client-cert-auth",
		"--listen-client-urls="+e.URL, "--advertise-client-urls="+e.URL,
		"--listen-peer-urls="+peerURL, "--initial-advertise-peer-urls="+peerURL, "--initial-cluster=default="+peerURL,
	)...)
	// etcd refuses to start if an inherited ETCD_ variable repeats a flag, and
	// before 3.5 on Arm without this one.
	cmd.Env = []string{"ETCD_UNSUPPORTED_ARCH=arm64"}
	client := newClient(ca, []tls.Certificate{identity})
	defer client.CloseIdleConnections()
	e.process, err = start(ctx, cmd, filepath.Join(dir, "etcd.log"), func(ctx context.Context) error {
		return expectOK(send(ctx, client, "", "GET", e.URL+"/health", ""))
	})
	if err != nil {
		return nil, err
	}
	return e, nil
}

// Stop ends etcd.
func (e *Etcd) Stop() { e.process.Kill() }

package apiserver

import (
	"cmp"
	"context"
	"crypto/tls"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/tests/kubebin"
	"github.com/muster-charm/muster/tests/pki"
	"github.com/muster-charm/muster/tests/proc"
)

// Etcd is a real one-member etcd.
type Etcd struct {
	URL string
	// CA and Client are set if it serves TLS.
	CA     *pki.CA
	Client pki.Pair

	dir string
	// member are the flags that a restore shares with the server, which launch starts.
	member  []string
	launch  func(context.Context) error
	process *proc.Process
}

// ThriftyEtcd is an environment for StartEtcd that gives up speed, to save CPU time.
var ThriftyEtcd = []string{"GOGC=400", "GOMAXPROCS=1"}

// StartEtcd starts etcd with its data and log in dir, and waits until it is
// healthy. ctx bounds only that wait. Like the etcd charm's, it serves only TLS,
// and only to clients with a certificate from ca. If ca is nil it serves plain
// text, for far less CPU time.
func StartEtcd(ctx context.Context, dir string, ca *pki.CA, env ...string) (*Etcd, error) {
	bins, err := kubebin.Find()
	if err != nil {
		return nil, err
	}
	var clientPort, peerPort int
	if err := proc.ReservePorts(&clientPort, &peerPort); err != nil {
		return nil, err
	}
	e := &Etcd{URL: "http://" + host.LocalAddress(clientPort), CA: ca, dir: dir}
	client, flags := &http.Client{Transport: &http.Transport{}}, []string(nil)
	if ca != nil {
		e.URL = "https://" + host.LocalAddress(clientPort)
		if client, flags, err = e.certify(dir); err != nil {
			return nil, err
		}
	}
	peerURL := "http://" + host.LocalAddress(peerPort)
	e.member = []string{"--data-dir=" + e.dataDir(), "--initial-advertise-peer-urls=" + peerURL, "--initial-cluster=default=" + peerURL}
	flags = append(flags, "--listen-client-urls="+e.URL, "--advertise-client-urls="+e.URL, "--listen-peer-urls="+peerURL)
	e.launch = func(ctx context.Context) error {
		defer client.CloseIdleConnections()
		cmd := exec.Command(bins["etcd"], slices.Concat(flags, e.member)...)
		// etcd refuses to start if an inherited ETCD_ variable repeats a flag, and
		// before 3.5 on Arm without this one.
		cmd.Env = append([]string{"ETCD_UNSUPPORTED_ARCH=arm64"}, env...)
		process, err := start(ctx, cmd, filepath.Join(dir, "etcd.log"), func(ctx context.Context) error {
			return expectOK(send(ctx, client, "", "GET", e.URL+"/health", ""))
		})
		e.process = cmp.Or(process, e.process)
		return err
	}
	if err := e.launch(ctx); err != nil {
		return nil, err
	}
	return e, nil
}

func (e *Etcd) dataDir() string { return filepath.Join(e.dir, "etcd-data") }

// certify issues the certificates. It returns a client that has one, and the
// flags that make etcd demand it.
func (e *Etcd) certify(dir string) (client *http.Client, flags []string, err error) {
	if e.Client, err = e.CA.Client("client"); err != nil {
		return nil, nil, err
	}
	identity, err := e.Client.TLS()
	if err != nil {
		return nil, nil, errors.Annotate(err, "cannot load etcd's client certificate")
	}
	serving, err := e.CA.Server("etcd", host.Loopback, "0.0.0.0")
	if err != nil {
		return nil, nil, err
	}
	flags, err = fileFlags(dir, "etcd", map[string][]byte{
		"trusted-ca-file": e.CA.Cert, "cert-file": serving.Cert, "key-file": serving.Key,
	})
	return newClient(e.CA, []tls.Certificate{identity}), append(flags, "--client-cert-auth"), err
}

// Stop ends etcd.
func (e *Etcd) Stop() { e.process.Kill() }

// Package apiserver runs a real etcd and a bare real kube-apiserver on loopback.
package apiserver

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/tests/kubebin"
	"github.com/muster-charm/muster/tests/pki"
	"github.com/muster-charm/muster/tests/proc"
)

const (
	// startTimeout allows for a small machine that is busy with other tests.
	startTimeout   = 4 * time.Minute
	requestTimeout = time.Minute
)

// Config says how to run an API server.
type Config struct {
	// Dir receives the server's files and its log.
	Dir string
	// TokenRows are added to the server's static token file.
	TokenRows string
	// Flags come last, and so override those that take a single value.
	Flags []string
}

// Server is a running kube-apiserver with the Node and RBAC authorizers and
// the NodeRestriction plugin. No controller runs beside it.
type Server struct {
	URL string
	// CA signed the serving certificate, and is trusted for client certificates.
	CA *pki.CA
	// AdminToken is a static token of the user admin in system:masters. It
	// does not work if Config.Flags names another token file.
	AdminToken string
	// HTTP trusts the server and sends no credentials.
	HTTP    *http.Client
	LogFile string

	process *proc.Process
	etcd    *Etcd
}

// Start starts a server and waits until it is ready. ctx bounds only that wait.
func Start(ctx context.Context, config Config) (s *Server, err error) {
	s = &Server{AdminToken: rand.Text(), LogFile: filepath.Join(config.Dir, "kube-apiserver.log")}
	if s.CA, err = pki.NewCA("kubernetes"); err != nil {
		return nil, err
	}
	s.HTTP = newClient(s.CA, nil)
	if s.etcd, err = StartEtcd(ctx, config.Dir, nil, ThriftyEtcd...); err != nil {
		return nil, err
	}
	if err := s.start(ctx, config); err != nil {
		s.Stop()
		return nil, err
	}
	return s, nil
}

func (s *Server) start(ctx context.Context, config Config) error {
	bins, err := kubebin.Find()
	if err != nil {
		return err
	}
	var port int
	if err := proc.ReservePorts(&port); err != nil {
		return err
	}
	s.URL = "https://" + host.LocalAddress(port)
	serving, err := s.CA.Server("kube-apiserver", host.Loopback, "localhost")
	if err != nil {
		return err
	}
	files, err := fileFlags(config.Dir, "kube-apiserver", map[string][]byte{
		"client-ca-file": s.CA.Cert, "tls-cert-file": serving.Cert, "tls-private-key-file": serving.Key,
		"service-account-key-file": serving.Cert, "service-account-signing-key-file": serving.Key,
		"token-auth-file": []byte(s.AdminToken + ",admin,admin,system:masters\n" + config.TokenRows),
	})
	if err != nil {
		return err
	}
	flags := slices.Concat(files, []string{
		"--bind-address=" + host.Loopback, "--advertise-address=" + host.Loopback, "--secure-port=" + strconv.Itoa(port),
		"--endpoint-reconciler-type=none", // Kubernetes refuses a loopback address as an endpoint.
		"--etcd-servers=" + s.etcd.URL,
		"--service-cluster-ip-range=10.152.183.0/24",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--authorization-mode=Node,RBAC", "--enable-admission-plugins=NodeRestriction",
		"--anonymous-auth=false",
	}, config.Flags)

	// The probe uses a certificate, which works whatever Flags do to tokens.
	pair, err := s.CA.Client("probe", "system:masters")
	if err != nil {
		return err
	}
	identity, err := pair.TLS()
	if err != nil {
		return errors.Annotate(err, "cannot load the probe's certificate")
	}
	probe := newClient(s.CA, []tls.Certificate{identity})
	defer probe.CloseIdleConnections()
	cmd := exec.Command(bins["kube-apiserver"], flags...)
	cmd.Env = []string{"GOGC=400", "GOMEMLIMIT=500MiB"} // More memory, for less CPU time.
	s.process, err = start(ctx, cmd, s.LogFile, func(ctx context.Context) error {
		// The server's own objects can appear just after readiness. This namespace is the last.
		for _, path := range []string{"/readyz", "/api/v1/namespaces/kube-node-lease", "/api/v1/namespaces/default/services/kubernetes"} {
			if err := expectOK(send(ctx, probe, "", "GET", s.URL+path, "")); err != nil {
				return err
			}
		}
		return nil
	})
	return err
}

// Do sends a request with a bearer token. A body is JSON; for PATCH, a merge patch.
func (s *Server) Do(ctx context.Context, bearer, method, path, body string) (status int, response []byte, err error) {
	return send(ctx, s.HTTP, bearer, method, s.URL+path, body)
}

// Stop ends the server and its etcd.
func (s *Server) Stop() {
	s.HTTP.CloseIdleConnections()
	if s.process != nil {
		s.process.Kill()
	}
	s.etcd.Stop()
}

func start(ctx context.Context, cmd *exec.Cmd, logFile string, ready func(context.Context) error) (*proc.Process, error) {
	process, err := proc.Start(cmd, logFile)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	if err := process.WaitReady(ctx, ready); err != nil {
		process.Kill()
		return nil, err
	}
	return process, nil
}

// fileFlags writes a file for each flag, and returns the flags that name them.
func fileFlags(dir, program string, contents map[string][]byte) ([]string, error) {
	var flags []string
	for flag, content := range contents {
		path := filepath.Join(dir, program+"-"+flag)
		if err := host.WriteAtomic(path, content, 0o600); err != nil {
			return nil, err
		}
		flags = append(flags, "--"+flag+"="+path)
	}
	return flags, nil
}

func newClient(ca *pki.CA, identities []tls.Certificate) *http.Client {
	return &http.Client{
		Timeout:   requestTimeout,
		Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: ca.Pool(), Certificates: identities}},
	}
}

func send(ctx context.Context, client *http.Client, bearer, method, url, body string) (int, []byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return 0, nil, errors.Annotate(err, "cannot make the request")
	}
	if bearer != "" {
		request.Header.Set("Authorization", "Bearer "+bearer)
	}
	request.Header.Set("Content-Type", "application/json")
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	}
	response, err := client.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	return response.StatusCode, content, err
}

func expectOK(status int, body []byte, err error) error {
	if err == nil && status != http.StatusOK {
		return errors.Errorf("status %d: %s", status, body)
	}
	return err
}

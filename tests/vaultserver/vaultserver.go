// Package vaultserver runs a real Vault on loopback, and does to it what the
// vault charm and its operator do. It shares no code with lib/vault.
package vaultserver

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/tests/kubebin"
	"github.com/muster-charm/muster/tests/pki"
	"github.com/muster-charm/muster/tests/proc"
)

// Loopback is the address from which every test unit calls.
const Loopback = host.Loopback + "/32"

const patience = 2 * time.Minute

// TB is the part of testing.TB that a server needs.
type TB interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
}

// Server is an unsealed Vault with its data in memory. Its methods stop the test if they fail.
type Server struct {
	URL string
	// CA is set if it serves TLS.
	CA *pki.CA

	t               TB
	client          *http.Client
	root, unsealKey string
}

// Start runs a Vault until the test ends. If ca is nil it serves plain HTTP, as the charm's does by default.
func Start(t TB, ca *pki.CA) *Server {
	t.Helper()
	s := &Server{t: t, CA: ca, client: &http.Client{Timeout: patience, Transport: &http.Transport{DisableKeepAlives: true}}}
	bins, err := kubebin.Vault()
	s.check(err)
	dir, err := os.MkdirTemp("", "vault")
	s.check(err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })

	cmd := exec.Command(bins["vault"], "server", "-config="+s.configure(dir))
	cmd.Env = []string{"HOME=" + dir, "DBUS_SESSION_BUS_ADDRESS=/dev/null"}
	process, err := proc.Start(cmd, filepath.Join(dir, "vault.log"))
	s.check(err)
	t.Cleanup(process.Kill)
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	s.check(process.WaitReady(ctx, func(context.Context) error { return s.try(http.MethodGet, "sys/init", nil, nil) }))

	var made struct {
		Keys []string
		Root string `json:"root_token"`
	}
	s.check(s.try(http.MethodPost, "sys/init", map[string]int{"secret_shares": 1, "secret_threshold": 1}, &made))
	s.root, s.unsealKey = made.Root, made.Keys[0]
	s.Unseal()
	s.Write("sys/auth/approle", map[string]string{"type": "approle"})
	return s
}

func (s *Server) configure(dir string) (file string) {
	write := func(name string, content []byte) string {
		s.check(os.WriteFile(filepath.Join(dir, name), content, 0o600))
		return filepath.Join(dir, name)
	}
	var port int
	s.check(proc.ReservePorts(&port))
	address, security := host.LocalAddress(port), "tls_disable = true"
	if s.URL = "http://" + address; s.CA != nil {
		pair, err := s.CA.Server("vault", host.Loopback)
		s.check(err)
		s.URL, security = "https://"+address, fmt.Sprintf("tls_cert_file = %q\ntls_key_file = %q", write("tls.crt", pair.Cert), write("tls.key", pair.Key))
		s.client.Transport = &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: s.CA.Pool()}}
	}
	return write("vault.hcl", fmt.Appendf(nil,
		"disable_mlock = true\ndisable_clustering = true\nstorage \"inmem\" {}\nlistener \"tcp\" {\naddress = %q\n%s\n}\n", address, security))
}

// Seal seals the server.
func (s *Server) Seal() { s.Write("sys/seal", nil) }

// Unseal unseals it.
func (s *Server) Unseal() { s.Write("sys/unseal", map[string]string{"key": s.unsealKey}) }

// Grant makes a mount, and a role that may use it from some addresses. It
// returns the role's id, and a token that gives a new secret id once.
func (s *Server) Grant(mount, role, from string) (roleID, token string) {
	s.t.Helper()
	if s.try(http.MethodGet, "sys/mounts/"+mount, nil, nil) != nil {
		s.Write("sys/mounts/"+mount, map[string]string{"type": "kv"})
	}
	s.Write("sys/policy/"+role, map[string]string{
		"policy": fmt.Sprintf(`path "%s/*" { capabilities = ["create", "read", "update", "delete", "list"] }`, mount),
	})
	path := "auth/approle/role/" + role
	s.Write(path, map[string]string{"token_ttl": "60s", "token_max_ttl": "60s", "policies": role, "secret_id_bound_cidrs": from})
	var wrapped struct {
		Info struct{ Token string } `json:"wrap_info"`
	}
	s.check(s.try(http.MethodPost, path+"/secret-id", map[string]string{"cidr_list": from}, &wrapped, "X-Vault-Wrap-TTL", "1h"))
	return s.Read(path + "/role-id")["role_id"], wrapped.Info.Token
}

// Unwrap spends a token, and returns the secret id in it.
func (s *Server) Unwrap(token string) string {
	s.t.Helper()
	var answer struct {
		Data struct {
			ID string `json:"secret_id"`
		}
	}
	s.check(s.try(http.MethodPost, "sys/wrapping/unwrap", nil, &answer, "X-Vault-Token", token))
	return answer.Data.ID
}

// Read returns the record at a path, or nil.
func (s *Server) Read(path string) map[string]string {
	s.t.Helper()
	var answer struct{ Data map[string]string }
	if err := s.try(http.MethodGet, path, nil, &answer); !errors.Is(err, errors.NotFound) {
		s.check(err)
	}
	return answer.Data
}

// Write replaces the record at a path.
func (s *Server) Write(path string, fields map[string]string) {
	s.t.Helper()
	s.check(s.try(http.MethodPost, path, fields, nil))
}

// Delete deletes it.
func (s *Server) Delete(path string) {
	s.t.Helper()
	s.check(s.try(http.MethodDelete, path, nil, nil))
}

// try calls as root. Header holds names and values in turn.
func (s *Server) try(method, path string, content, answer any, header ...string) error {
	body, err := json.Marshal(content)
	if err != nil {
		return err
	}
	request, err := http.NewRequest(method, s.URL+"/v1/"+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("X-Vault-Token", s.root)
	for ; len(header) > 0; header = header[2:] {
		request.Header.Set(header[0], header[1])
	}
	response, err := s.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	switch body, err = io.ReadAll(response.Body); {
	case response.StatusCode == http.StatusNotFound:
		return errors.NotFoundf("%s", path)
	case response.StatusCode >= http.StatusMultipleChoices:
		return errors.Errorf("%s %s: %s: %s", method, path, response.Status, body)
	case err != nil || answer == nil:
		return err
	}
	return json.Unmarshal(body, answer)
}

func (s *Server) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatalf("vault: %v", err)
	}
}

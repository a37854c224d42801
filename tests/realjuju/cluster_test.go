//go:build realjuju

package realjuju

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/juju/errors"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/token"
)

const (
	workers   = "kubernetes-worker"
	vmWorkers = "kubernetes-worker-vm"
	// peerMachine holds every unit but the control plane's.
	peerMachine = "1"
)

// cluster is a model that holds testdata/bundle.yaml.
type cluster struct {
	model
	client *http.Client
	admin  token.Value
}

// deploy follows docs/how-to/deploy.md, but for the bundle.
func deploy(m model, flags ...string) {
	m.addMachine()
	m.addMachine()
	m.juju(append([]string{"deploy", "./bundle.yaml", "--overlay=overlays/kubernetes-core.yaml", "--map-machines=existing"}, flags...)...)
	m.follow("docs/how-to/deploy.md", "juju attach-resource")
}

// connect waits for the cluster, and fetches an administrator's kubeconfig.
func connect(m model) cluster {
	m.settle()
	var config struct {
		Clusters []struct {
			Cluster struct {
				CA []byte `json:"certificate-authority-data"`
			}
		}
		Users []struct{ User struct{ Token token.Value } }
	}
	require.NoError(m.t, json.Unmarshal([]byte(m.act("get-kubeconfig", "ttl=8h").result("kubeconfig")), &config))
	roots := x509.NewCertPool()
	require.True(m.t, roots.AppendCertsFromPEM(config.Clusters[0].Cluster.CA))
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}
	return cluster{m, &http.Client{Transport: transport, Timeout: time.Minute}, config.Users[0].User.Token}
}

func (c cluster) in(t *testing.T) cluster {
	c.t = t
	return c
}

// servers returns the address of each control-plane unit.
func (c cluster) servers() (addresses []string) {
	for _, u := range c.units(controlPlane) {
		addresses = append(addresses, u.Address)
	}
	require.NotEmpty(c.t, addresses)
	return addresses
}

// call returns the body of a successful answer. A refused token is errors.Unauthorized.
func (c cluster) call(server string, bearer token.Value, method, path, body string) ([]byte, error) {
	request, err := http.NewRequest(method, "https://"+net.JoinHostPort(server, "6443")+path, strings.NewReader(body))
	require.NoError(c.t, err)
	request.Header = http.Header{"Authorization": {"Bearer " + string(bearer)}, "Content-Type": {"application/json"}}
	response, err := c.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	switch {
	case response.StatusCode == http.StatusUnauthorized:
		return nil, errors.Unauthorizedf("%s refuses %s", server, bearer)
	case response.StatusCode >= http.StatusBadRequest:
		return nil, errors.Errorf("%s: %s", response.Status, answer)
	}
	return answer, err
}

type user struct {
	Username, UID string
	Groups        []string
}

func (c cluster) whoIs(server string, bearer token.Value) (user, error) {
	var review struct{ Status struct{ UserInfo user } }
	answer, err := c.call(server, bearer, http.MethodPost, "/apis/authentication.k8s.io/v1/selfsubjectreviews", "{}")
	if err == nil {
		err = json.Unmarshal(answer, &review)
	}
	return review.Status.UserInfo, err
}

// requireAccepted allows no delay: a published token works on every unit.
func (c cluster) requireAccepted(tokens ...token.Value) {
	c.t.Helper()
	for _, server := range c.servers() {
		for _, bearer := range tokens {
			_, err := c.whoIs(server, bearer)
			require.NoError(c.t, err)
		}
	}
}

func (c cluster) refused(tokens ...token.Value) error {
	for _, server := range c.servers() {
		for _, bearer := range tokens {
			if _, err := c.whoIs(server, bearer); !errors.Is(err, errors.Unauthorized) {
				return errors.Errorf("%s does not refuse %s (%v)", server, bearer, err)
			}
		}
	}
	return nil
}

// keepCalling uses tokens every second, until its result is called. That returns
// the first refusal. An API server that restarts refuses nothing.
func (c cluster) keepCalling(tokens []token.Value) func() error {
	ctx, stop := context.WithCancel(c.t.Context())
	server, refusal := c.servers()[0], make(chan error, 1)
	go func() {
		defer close(refusal)
		for ; ctx.Err() == nil; time.Sleep(time.Second) {
			for _, bearer := range tokens {
				if _, err := c.whoIs(server, bearer); errors.Is(err, errors.Unauthorized) {
					refusal <- err
					return
				}
			}
		}
	}()
	return func() error { stop(); return <-refusal }
}

func (c cluster) awaitRefused(tokens ...token.Value) {
	c.t.Helper()
	c.await("tokens to die", func() error { return c.refused(tokens...) })
}

// held is what a unit of the worker charm has been given.
type held struct {
	Kubelet, Proxy, Client token.Value
	Secret                 string
	Endpoints              []string
	Asked, Served          time.Time
}

func (h held) tokens() []token.Value { return []token.Value{h.Kubelet, h.Proxy, h.Client} }

func (m model) heldBy(unit string) (h held) {
	m.t.Helper()
	require.NoError(m.t, json.Unmarshal([]byte(m.exec(unit, "cat held.json || echo {}")), &h))
	return h
}

// awaitTokens returns what a worker holds once that is no longer old.
func (m model) awaitTokens(unit string, old held) (h held) {
	m.t.Helper()
	m.await(unit+" to get new tokens", func() error {
		if h = m.heldBy(unit); h.Kubelet != old.Kubelet {
			return nil
		}
		workload := m.units(path.Dir(unit))[unit].Workload
		require.NotEqual(m.t, "error", workload.Current, "%s: %s", unit, workload.Message)
		return errors.Errorf("it is %s (%s)", workload.Current, workload.Message)
	})
	return h
}

// rotate takes a worker through a whole rotation, and returns its new tokens.
func (c cluster) rotate(home model, unit, holder string) held {
	c.t.Helper()
	old := home.heldBy(unit)
	require.Equal(c.t, "3", c.act("rotate-tokens", "unit="+holder).result("count"))
	next := home.awaitTokens(unit, old)
	c.requireAccepted(append(old.tokens(), next.tokens()...)...)
	c.endOverlap(old)
	c.requireAccepted(next.tokens()...)
	return next
}

// endOverlap runs the hooks that retire old tokens, which Juju would run only every five minutes.
func (c cluster) endOverlap(old held) {
	c.t.Helper()
	c.await("the overlap to end", func() error {
		c.tasks("exec", "--application", controlPlane, "--", "hooks/update-status")
		return c.refused(old.tokens()...)
	})
}

type identity struct {
	Holder, Role, User, State string
	TokenID                   string `json:"token-id"`
}

func (m model) identities(filter ...string) (list []identity) {
	m.t.Helper()
	listing := m.act(append([]string{"list-identities", "format=json"}, filter...)...)
	require.NoError(m.t, json.Unmarshal([]byte(listing.result("identities")), &list))
	return list
}

// starts identifies the present run of each service that no token may restart.
func (m model) starts() map[string]string {
	ids := map[string]string{}
	for name, t := range m.tasks("exec", "--application", controlPlane, "--", "systemctl show --property=InvocationID --value '*kube-apiserver*' muster-webhook.service") {
		ids[name] = t.result("stdout")
		require.Len(m.t, strings.Fields(ids[name]), 2)
	}
	return ids
}

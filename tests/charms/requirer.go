package charms

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/tests/juju"
)

var (
	workerCharm = juju.MustParseCharm(`
name: kubernetes-worker
requires:
  kube-control: {interface: kube-control}
  tokens: {interface: tokens}
`)
	clientCharm = juju.MustParseCharm(`
name: kubernetes-e2e
requires:
  kube-control: {interface: kube-control}
`)
	cloudProviderCharm = juju.MustParseCharm(`
name: cloud-provider
requires:
  kube-control: {interface: kube-control}
provides:
  external-cloud-provider: {interface: external_cloud_provider}
`)
)

// Requirer is an application that asks for tokens on kube-control.
type Requirer struct {
	// Schemas is sent as schema_vers. If nil, the key is left out, and the
	// units cannot follow a secret-id.
	Schemas []int

	charm   *juju.Charm
	isNode  bool
	workers map[*juju.Unit]*Worker
}

// NewWorker returns the stock kubernetes-worker. It asks for its host's node
// and, when tokens is related, for a metrics token.
func NewWorker() *Requirer {
	return &Requirer{Schemas: []int{0}, charm: workerCharm, isNode: true, workers: map[*juju.Unit]*Worker{}}
}

// NewClient returns a requirer that is no node, like kubernetes-e2e. It asks
// for system:masters under its unit name, and ignores secret hooks.
func NewClient() *Requirer {
	return &Requirer{Schemas: []int{0, 1}, charm: clientCharm, workers: map[*juju.Unit]*Worker{}}
}

// NewCloudProvider returns a client that also provides external-cloud-provider.
func NewCloudProvider() *Requirer {
	r := NewClient()
	r.charm = cloudProviderCharm
	return r
}

// NewSubordinateClient returns a client that runs beside an integrator, as the
// AWS and OpenStack cloud providers do.
func NewSubordinateClient() *Requirer {
	r := NewClient()
	r.charm = juju.MustParseCharm(`
name: aws-cloud-provider
subordinate: true
requires:
  kube-control: kube-control
  aws-integration: {interface: aws-integration, scope: container}
`)
	return r
}

// Charm returns the charm to deploy.
func (r *Requirer) Charm() *juju.Charm {
	return r.charm.With(reconciling(func(h *hook) { r.Of(h.Unit).reconcile(h) }))
}

// Of returns what one unit holds.
func (r *Requirer) Of(u *juju.Unit) *Worker {
	if r.workers[u] == nil {
		r.workers[u] = &Worker{Unit: u, requirer: r}
	}
	return r.workers[u]
}

// Tokens are the three tokens in a worker's kubeconfigs.
type Tokens struct{ Kubelet, Proxy, Client token.Value }

// All returns the tokens that are set.
func (t Tokens) All() []token.Value {
	return slices.DeleteFunc([]token.Value{t.Kubelet, t.Proxy, t.Client}, func(v token.Value) bool { return v == "" })
}

// Worker is one unit of a Requirer.
type Worker struct {
	*juju.Unit
	// Tokens and Control are from the last complete pass. Like kubeconfigs
	// on disk, they stay when the relation's data goes bad or away.
	Tokens
	Control Control
	// Metrics is the answer on the tokens relation.
	Metrics token.Value

	// Running are the tokens with which the kubelet and kube-proxy last started.
	Running Tokens
	// Blocked stops each pass at its start, as a pending upgrade does. Stalled
	// stops it between the kubeconfigs and the restart, as a missing runtime does.
	Blocked, Stalled bool

	// Restarts counts complete passes, each of which restarts the kubelet
	// and kube-proxy whether or not anything changed.
	Restarts int
	// Waiting is why the last pass stopped short, and nil if it did not.
	Waiting error
	// Conflicts lists the keys on which control-plane units disagreed in the
	// last pass. Which unit wins changes from hook to hook.
	Conflicts []string
	// SecretErrors counts passes that could not read the secret they were
	// pointed to. Each would be a failed hook in the real charm.
	SecretErrors int

	requirer        *Requirer
	override        juju.Bag
	metricsOverride string
	passes          int
}

// Request returns what the unit writes on kube-control.
func (w *Worker) Request() juju.Bag {
	request := juju.Bag{"kubelet_user": w.Name, "auth_group": "system:masters", "schema_vers": ""}
	if w.requirer.isNode {
		request["kubelet_user"], request["auth_group"] = "system:node:"+strings.ToLower(w.Hostname), "system:nodes"
	}
	if w.requirer.Schemas != nil {
		request["schema_vers"] = encode(w.requirer.Schemas)
	}
	maps.Copy(request, w.override)
	return request
}

// User returns the user that the unit asks for.
func (w *Worker) User() string { return w.Request()["kubelet_user"] }

// Ask overrides keys of the unit's request with any text, at once and for good.
// An empty value leaves its key out, and a nil bag restores the usual request.
func (w *Worker) Ask(raw juju.Bag) {
	w.override = raw
	for _, r := range w.Application.Relations("kube-control") {
		if r.UnitBag(w.Unit) != nil {
			r.SetUnitBag(w.Unit, w.Request())
		}
	}
}

// AskForNode is Ask for another node name.
func (w *Worker) AskForNode(node string) { w.Ask(juju.Bag{"kubelet_user": "system:node:" + node}) }

// AskForMetrics is Ask for the requests key of the tokens relation.
func (w *Worker) AskForMetrics(raw string) {
	w.metricsOverride = raw
	for _, r := range w.Application.Relations("tokens") {
		if r.UnitBag(w.Unit) != nil {
			r.SetUnitBag(w.Unit, juju.Bag{"requests": w.metricsRequest()})
		}
	}
}

func (w *Worker) metricsUser() string { return "system:cos:" + strings.ToLower(w.Hostname) }

func (w *Worker) metricsRequest() string {
	if w.metricsOverride != "" {
		return w.metricsOverride
	}
	return encode(map[string]string{w.metricsUser(): "system:cos"})
}

func (w *Worker) reconcile(h *hook) {
	settled := w.Restarts > 0 && w.Waiting == nil && !w.Blocked && !w.Stalled
	switch name := h.Record.Hook; {
	case name == "update-status" && settled, name == "stop", name == "remove":
		return
	case strings.HasPrefix(name, "secret-") && !w.requirer.isNode:
		return
	}
	w.passes++
	switch w.Waiting = w.configure(h); {
	case w.Blocked || w.Stalled:
		h.setStatus(hooktool.Blocked, w.Waiting.Error())
	case w.Waiting != nil:
		h.setStatus(hooktool.Waiting, w.Waiting.Error())
	default:
		h.setStatus(hooktool.Active, "Ready")
	}
}

// configure takes the real charm's steps in their order, and stops at the first that fails.
func (w *Worker) configure(h *hook) error {
	if w.Blocked {
		return errors.New("Needs manual upgrade, run the upgrade action")
	}
	w.Conflicts = nil
	ids := h.relations("kube-control")
	if len(ids) > 0 {
		h.publish(ids[0], w.Request())
	}
	if err := w.collectMetricsToken(h); err != nil {
		return err
	}
	if len(ids) == 0 {
		return errors.New("kube-control is not related")
	}
	merged, conflicts := merge(h.remotes(ids[0]), w.passes)
	w.Conflicts = append(conflicts, w.Conflicts...)
	control, err := ParseControl(merged)
	if err != nil {
		return err
	}
	creds, found := control.Creds[w.User()]
	if !found {
		return errors.Errorf("creds has no entry for %q", w.User())
	}
	if len(control.APIEndpoints) == 0 {
		return errors.New("api-endpoints is empty")
	}
	tokens := Tokens{token.Value(creds.Kubelet), token.Value(creds.Proxy), token.Value(creds.Client)}
	if creds.SecretID != "" && w.Request()["schema_vers"] != "" {
		if tokens, err = w.readSecret(h, creds.SecretID); err != nil {
			w.SecretErrors++
			return err
		}
	}
	w.Tokens, w.Control = tokens, control
	if w.Stalled {
		return errors.New("Missing container-runtime integration")
	}
	w.Running = tokens
	w.Restarts++
	return nil
}

// readSecret binds the unit's own label to the secret, and needs all three keys.
func (w *Worker) readSecret(h *hook, id string) (Tokens, error) {
	out, err := h.Run("secret-get", nil, "--format=json", id, "--label", w.User()+"-creds", "--refresh")
	if err != nil {
		return Tokens{}, err
	}
	var content map[string]token.Value
	if err := json.Unmarshal(out, &content); err != nil {
		return Tokens{}, err
	}
	for _, key := range []string{"kubelet-token", "proxy-token", "client-token"} {
		if _, ok := content[key]; !ok {
			return Tokens{}, errors.Errorf("the secret has no %s", key)
		}
	}
	return Tokens{content["kubelet-token"], content["proxy-token"], content["client-token"]}, nil
}

// collectMetricsToken asks only after the control plane has spoken.
func (w *Worker) collectMetricsToken(h *hook) error {
	if !w.requirer.isNode {
		return nil
	}
	for _, id := range h.relations("tokens") {
		merged, conflicts := merge(h.remotes(id), w.passes)
		w.Conflicts = append(w.Conflicts, conflicts...)
		var tokens map[string]token.Value
		if err := decode("tokens", merged["tokens"], &tokens); err != nil {
			return err
		}
		h.publish(id, juju.Bag{"requests": w.metricsRequest()})
		if tokens[w.metricsUser()] == "" {
			return errors.Errorf("tokens has no entry for %q", w.metricsUser())
		}
		w.Metrics = tokens[w.metricsUser()]
	}
	return nil
}

// Package machine keeps this unit's files and services as they should be.
package machine

import (
	"github.com/muster-charm/muster/hooks/internal/ledger"
	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/hooks/internal/phase"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/relation/cni"
	"github.com/muster-charm/muster/lib/relation/containerruntime"
	"github.com/muster-charm/muster/lib/relation/etcd"
	"github.com/muster-charm/muster/lib/relation/kubedns"
	"github.com/muster-charm/muster/lib/relation/tlscerts"
	"github.com/muster-charm/muster/lib/service"
)

// Feature is the machine's handlers and actions, and what they need of others.
type Feature struct {
	Certificates reactive.Input[tlscerts.Set]
	Etcd         reactive.Input[etcd.Cluster]
	Runtime      reactive.Input[containerruntime.Runtime]
	Network      reactive.Input[cni.Network]
	DNS          reactive.Input[kubedns.Service]
	// Endpoint is the URL at which people reach the cluster.
	Endpoint reactive.Input[string]

	// Encrypt gives the API server's Spec the keys of the Secrets, or says why it must not start on it.
	Encrypt func(*reactive.Unit, service.Spec) (service.Spec, error)

	// SnapsOnly says to run the snaps even if a kubernetes resource is attached.
	SnapsOnly reactive.Input[bool]
	// MayRestart is unmet while a change to the API server had better wait.
	MayRestart reactive.Condition
	// Announce is told before the API server restarts, and when it serves again.
	Announce func(u *reactive.Unit, serving bool) error
}

// Services is the manager of this unit's daemons.
var Services = reactive.Fact(func(u *reactive.Unit) (*service.Manager, error) { return service.Observe(u.Host) })

// Handlers implements reactive.Feature.
func (f Feature) Handlers() reactive.Schedule {
	staying := model.Staying
	return reactive.Schedule{
		phase.Services: {
			// The first three need no option, relation or resource.
			{Name: "install-command", Run: installCommand},
			{Name: "write-service-tokens", Run: reactive.With(ledger.OwnTokens, writeServiceTokens)},
			{Name: "run-webhook", Gives: &webhookCert, Run: reactive.With3(ledger.Keys, Services, model.PeerRelation, runWebhook)},
			{Name: "forward-foreign-tokens", Run: reactive.With(f.Network, forwardForeignTokens)},

			{Name: "unpack-kubernetes", Gives: &attached, When: staying, Run: reactive.With(f.SnapsOnly, unpackKubernetes)},
			{Name: "run-api-server", Gives: &serverIsCurrent, When: staying, Run: reactive.With2(f.planAPIServer, ownTurn, f.runAPIServer)},
			{Name: "find-running-release", Gives: &running, Run: reactive.With(Services, findRunningRelease)},
			f.serviceHandler(service.ControllerManager, controllerManagerSpec),
			f.serviceHandler(service.Scheduler, schedulerSpec),
			{Name: "unpack-cni-plugins", When: staying, Run: unpackCNIPlugins},
			{Name: "set-sysctls", When: staying, Run: reactive.With(model.Options, setSysctls)},
			f.serviceHandler(service.Kubelet, f.kubeletSpec),
			f.serviceHandler(service.Proxy, proxySpec),
			{Name: "share-refused-options", When: staying, Run: reactive.With(model.PeerRelation, reportRefusals)},
			{Name: "pass-turn", When: staying, Run: reactive.With(ownTurn, passTurn)},
			{Name: "give-turn", When: model.Leading, Run: reactive.With2(ownTurn, ledger.Peers, giveTurn)},
			{Name: "note-standing", When: staying, Run: reactive.With(ownTurn, noteStanding)},
			{Name: "report-release", When: staying, Run: reactive.With2(model.PeerRelation, Running, reportRelease)},
			{Name: "note-cautions", When: staying, Run: reactive.With(model.Options, noteCautions)},
			{Name: "prune-binaries", When: staying, Run: reactive.With2(Running, Attached, pruneBinaries)},
			{Name: "publish-version", When: staying, Run: reactive.With2(Running, Services, publishVersion)},
			{Name: "open-api-port", When: staying, Run: openAPIPort},

			// These come after the services: a use of the admin token starts a rotation's overlap.
			{Name: "write-admin-kubeconfigs", Run: reactive.With2(ledger.OwnTokens, ledger.Current, f.writeAdminKubeconfigs)},
			{Name: "check-api-server", Gives: &readyClient, When: staying, Run: reactive.With(ownClient, checkAPIServer)},
		},
		phase.Cluster: {{
			Name: "keep-service-ranges", When: model.Leading,
			Run: model.UsingAPI(reactive.With3(API, model.PeerRelation, model.KnownServiceNetwork, keepServiceRanges)),
		}},
		phase.Remove: {
			{Name: "stop-services", Run: reactive.With(Services, stopServices)},
			{Name: "delete-credentials", Run: deleteCredentials},
		},
	}
}

// Actions implements reactive.Feature.
func (f Feature) Actions() []reactive.Action {
	return []reactive.Action{
		reactive.NewAction("restart", f.restart),
		reactive.NewAction("upgrade", upgrade),
	}
}

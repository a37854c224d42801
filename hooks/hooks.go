// Package hooks is the charm: its features, what each is handed of the others,
// and the order of the phases in which their handlers run.
package hooks

import (
	"github.com/muster-charm/muster/hooks/internal/benchmark"
	"github.com/muster-charm/muster/hooks/internal/cluster"
	"github.com/muster-charm/muster/hooks/internal/cos"
	"github.com/muster-charm/muster/hooks/internal/delivery"
	"github.com/muster-charm/muster/hooks/internal/diagnosis"
	"github.com/muster-charm/muster/hooks/internal/dns"
	"github.com/muster-charm/muster/hooks/internal/encryption"
	"github.com/muster-charm/muster/hooks/internal/ha"
	"github.com/muster-charm/muster/hooks/internal/integrator"
	"github.com/muster-charm/muster/hooks/internal/inventory"
	"github.com/muster-charm/muster/hooks/internal/joined"
	"github.com/muster-charm/muster/hooks/internal/keys"
	"github.com/muster-charm/muster/hooks/internal/ledger"
	"github.com/muster-charm/muster/hooks/internal/machine"
	"github.com/muster-charm/muster/hooks/internal/metrics"
	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/hooks/internal/people"
	"github.com/muster-charm/muster/hooks/internal/phase"
	"github.com/muster-charm/muster/hooks/internal/relations"
	"github.com/muster-charm/muster/hooks/internal/rights"
	"github.com/muster-charm/muster/hooks/internal/storage"
	"github.com/muster-charm/muster/hooks/internal/systempods"
	"github.com/muster-charm/muster/hooks/internal/takeover"
	"github.com/muster-charm/muster/hooks/internal/trail"
	"github.com/muster-charm/muster/hooks/internal/unsupported"
	"github.com/muster-charm/muster/hooks/internal/vault"
	"github.com/muster-charm/muster/lib/keyring"
	"github.com/muster-charm/muster/lib/reactive"
)

var related = relations.Feature{API: machine.API, BuiltinDNS: dns.Address, VirtualAddressHeld: ha.Held}

var kubeconfigs = people.Kubeconfigs{Certificates: relations.Certificates, Endpoint: related.ExternalEndpoint}

var tokens = ledger.Feature{
	Start: takeover.StartLedger, Inherit: takeover.Inherit, RowsTravel: takeover.Deposited, Admitted: rights.Admitted,
	RotateUser: kubeconfigs.RotateUser,
}

var atRest = encryption.Feature{API: machine.API, LastFile: machine.EncryptionFile, Outside: vault.Key}

var access = rights.Feature{API: machine.API, WebhookCerts: machine.WebhookCerts, NoDaemon: takeover.Leaving, Networks: relations.NetworkNames}

// keyUsers are the features that a rotation of each key waits for.
var keyUsers = append([]ledger.KeyUser{
	{Purpose: keyring.ServiceAccount, Applied: reactive.All(machine.ServerHasKeys, machine.ControllersHaveKeys)},
	{Purpose: keyring.FrontProxy, Applied: machine.ServerHasKeys},
	{Purpose: keyring.Webhook, Applied: machine.ServerHasKeys},
	{Purpose: keyring.Encryption, Applied: machine.ServerHasKeys, Finish: atRest.AwaitRewrite, Affected: atRest.Affected},
}, joined.KeyUsers(machine.ServerHasKeys)...)

// features take their turns within each phase in this order.
var features = []reactive.Feature{
	tokens,
	people.Feature{Kubeconfigs: kubeconfigs, Revoke: tokens.Revoke},
	inventory.Feature{API: machine.API},
	diagnosis.Feature{API: machine.API, Services: machine.Services, KeyRotations: keys.Rotations},
	trail.Feature{},
	related,
	ha.Feature{API: machine.API, Inherited: takeover.Happened},
	integrator.Feature{},
	vault.Feature{Inherited: takeover.VaultLogin, LoggedIn: takeover.KeepVaultlockerWorking},
	cos.Feature{},
	machine.Feature{
		Certificates: relations.Certificates, Etcd: relations.Etcd, Runtime: relations.Runtime,
		Network: relations.PodNetwork, DNS: relations.ClusterDNS, Endpoint: related.ExternalEndpoint,
		SnapsOnly: takeover.Leaving, MayRestart: takeover.SparesRestart(relations.Certificates), Announce: ha.Announce,
		Encrypt: atRest.Fit,
	},
	access,
	joined.Feature{
		API: machine.API, WebhookCerts: machine.WebhookCerts, NoDaemon: takeover.Leaving, Certificates: relations.Certificates,
		Endpoints: relations.WorkerEndpoints, DNS: relations.ClusterDNS, Network: relations.PodNetwork,
	},
	cluster.Feature{API: machine.API, Rights: access.Pools},
	dns.Feature{API: machine.API, Running: machine.Running, Inherited: takeover.MadeAddon},
	metrics.Feature{API: machine.API, APIServerArgs: machine.APIServerArgs, Inherited: takeover.MadeAddon},
	storage.Feature{API: machine.API},
	systempods.Feature{API: machine.API},
	benchmark.Feature{Running: machine.Running},
	unsupported.Feature{API: machine.API, Inherited: takeover.MadeAddon},
	takeover.Feature{
		API: machine.API, Services: machine.Services, Attached: machine.Attached,
		Running: machine.Running, Readable: encryption.HandedBack, ForgetKeys: encryption.ForgetStart,
	},
	keys.Feature{API: machine.API, HasServer: machine.HasServer, AdmissionRegistered: rights.Registered, Users: keyUsers},
	atRest,
	delivery.Feature{Cilium: relations.Cilium},
}

var charm = reactive.Charm{
	Features: features,
	Phases:   []reactive.Phase{phase.Revoke, phase.Prepare, phase.Tokens, phase.Share, phase.Ask, phase.Services, phase.Cluster, phase.Offer, phase.Deliver},
	Mask:     ledger.HideTokens,
	Routine:  model.AboutTokens,
	Footprints: map[reactive.Phase]reactive.Input[reactive.Footprint]{
		phase.Ask: ledger.UnitFootprint, phase.Services: ledger.UnitFootprint, phase.Cluster: ledger.ClusterFootprint, phase.Offer: ledger.UnitFootprint,
	},
}

var removal = reactive.Charm{Features: features, Phases: []reactive.Phase{phase.Remove}}

// Run runs the hook or action that the unit's environment names.
func Run(u *reactive.Unit) error {
	if u.Env.Hook == "stop" || u.Env.Hook == "remove" {
		return removal.Run(u)
	}
	return charm.Run(u)
}

// Actions returns every action of the charm.
func Actions() []reactive.Action { return charm.Actions() }

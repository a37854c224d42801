package main

import (
	"encoding/json"
	"maps"
	"os"
	"strings"
	"time"

	"github.com/muster-charm/muster/tests/charms"
)

const heldFile = "held.json"

// held is what the suite reads from a worker. Like kubeconfigs on disk, it
// stays when the relation goes.
type held struct {
	Kubelet, Proxy, Client string
	Secret                 string
	Endpoints              []string
	// Asked is when the unit first wrote its request, and Served when it first had tokens.
	Asked, Served time.Time
}

// worker asks for tokens as the stock worker does. Its node is named after the
// unit, so that units can share a machine. No kubelet runs.
func worker() {
	h := kept(heldFile, func() held { return held{} })
	defer func() { write(heldFile, must(json.Marshal(h))) }()

	ids := relations("kube-control")
	if len(ids) == 0 {
		setStatus("waiting", "kube-control is not related")
		return
	}
	user := "system:node:" + strings.ReplaceAll(os.Getenv("JUJU_UNIT_NAME"), "/", "-")
	publish(ids[0], bag{"kubelet_user": user, "auth_group": "system:nodes", "schema_vers": ask[string]("config-get", "schemas")})
	if h.Asked.IsZero() {
		h.Asked = time.Now()
	}

	merged := bag{}
	for _, remote := range remotes(ids[0]) {
		maps.Copy(merged, remote)
	}
	control, err := charms.ParseControl(merged)
	if err != nil {
		setStatus("waiting", err.Error())
		return
	}
	creds, found := control.Creds[user]
	if !found {
		setStatus("waiting", "creds has no entry for "+user)
		return
	}
	if creds.SecretID != "" {
		secret := ask[bag]("secret-get", creds.SecretID, "--label", user+"-creds", "--refresh")
		creds.Kubelet, creds.Proxy, creds.Client = secret["kubelet-token"], secret["proxy-token"], secret["client-token"]
	}
	h.Kubelet, h.Proxy, h.Client, h.Secret, h.Endpoints = creds.Kubelet, creds.Proxy, creds.Client, creds.SecretID, control.APIEndpoints
	if h.Served.IsZero() {
		h.Served = time.Now()
	}
	setStatus("active", "Ready")
}

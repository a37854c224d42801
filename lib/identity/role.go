package identity

import (
	"cmp"
	"strings"
)

// Role is what a token is for.
type Role string

// The roles of tokens.
const (
	Kubelet           Role = "kubelet"
	Proxy             Role = "proxy"
	Client            Role = "client"
	Admin             Role = "admin"
	ControllerManager Role = "controller-manager"
	Scheduler         Role = "scheduler"
	Metrics           Role = "metrics"
	User              Role = "user"
	Join              Role = "join"
)

// Roles lists every role.
var Roles = []Role{Kubelet, Proxy, Client, Admin, ControllerManager, Scheduler, Metrics, User, Join}

// Names that Kubernetes and the peer charms give a meaning.
const (
	NodeUserPrefix    = "system:node:"
	NodesGroup        = "system:nodes"
	MetricsUserPrefix = "system:cos:"
	MetricsGroup      = "system:cos"
	MastersGroup      = "system:masters"
)

// Each of these, and an application's name, make the group of its kubelets or its clients.
const (
	NodeGroupPrefix   = "muster:nodes:"
	ClientGroupPrefix = "muster:clients:"
)

var (
	nodeRoles         = []Role{Kubelet, Proxy, Client}
	memberRoles       = []Role{Kubelet, Proxy}
	clientRoles       = []Role{Client}
	scraperRoles      = []Role{Metrics}
	controlPlaneRoles = []Role{Admin, ControllerManager, Scheduler, Metrics, Proxy, Kubelet}
)

// roles returns the roles that the holder is entitled to.
func (h *Holder) roles() []Role {
	_, isNode := h.Node()
	switch {
	case h.Kind == ControlPlane && isNode:
		return controlPlaneRoles
	case h.Kind == ControlPlane && h.Request.User != "":
		// A dispute over its node name must not keep an API server from running.
		return controlPlaneRoles[:len(controlPlaneRoles)-1]
	case h.Assigned == "":
		return nil
	case h.Kind == Scraper:
		return scraperRoles
	case isNode:
		return nodeRoles
	}
	return clientRoles
}

// Subject is who a token's bearer is to Kubernetes.
type Subject struct {
	User   string   `json:"user"`
	UID    string   `json:"uid"`
	Groups []string `json:"groups,omitempty"`
}

func (h *Holder) subject(t Token) Subject {
	if t.Terms != nil {
		return t.Terms.Subject
	}
	as := func(user string, groups ...string) Subject { return Subject{User: user, UID: h.Name, Groups: groups} }
	switch t.Role {
	case Kubelet:
		return as(h.Assigned, NodesGroup, NodeGroupPrefix+h.Application())
	case Proxy:
		return as("system:kube-proxy", "muster:proxies")
	case Admin:
		return as("admin", MastersGroup)
	case ControllerManager:
		return as("system:kube-controller-manager")
	case Scheduler:
		return as("system:kube-scheduler")
	case Metrics:
		if h.Kind == ControlPlane {
			return as(MetricsUserPrefix+strings.TrimPrefix(cmp.Or(h.Request.User, h.Assigned), NodeUserPrefix), MetricsGroup)
		}
		return as(h.Assigned, MetricsGroup)
	default:
		return as("muster:"+h.Name, ClientGroupPrefix+h.Application())
	}
}

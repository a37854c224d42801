package claim

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/token"
)

// Where claims are in Kubernetes.
const (
	APIVersion = "muster.juju.is/v1"
	Kind       = "JoinedNode"
	Resource   = "joinednodes"
	Collection = "/apis/" + APIVersion + "/" + Resource
)

// Groups that RBAC and admission know.
const (
	// JoinersGroup has every join token. Each is also in JoinersGroup:<pool>.
	JoinersGroup = "muster:joiners"
	// MembersGroup has the kubelet token of every joined node.
	MembersGroup = "muster:joined"
)

const (
	// MaxAddresses is the most that one claim can have.
	MaxAddresses = 16
	// MaxMembers is the most joined nodes in a cluster, and Kubernetes' own limit on Nodes.
	MaxMembers = 5000
	// Spread is ample for a change that one daemon has seen to reach the others.
	Spread = 2 * time.Second
	// RegisterWithin is how long a claim lasts with no Node.
	RegisterWithin = 10 * time.Minute
	// ServingLife is how long a serving certificate lasts. It is short, as nothing
	// can revoke one, and its CA cannot be retired before it ends.
	ServingLife = 24 * time.Hour
)

// Path returns the path of a node's claim.
func Path(node string) string { return Collection + "/" + node }

// Claim is a JoinedNode.
type Claim struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Meta       Meta   `json:"metadata"`
	Spec       Spec   `json:"spec"`
	Status     Status `json:"status,omitzero"`
}

// Meta is the part of a claim's metadata that matters.
type Meta struct {
	Name            string `json:"name"`
	ResourceVersion string `json:"resourceVersion,omitempty"`
}

// New returns the claim that a machine creates.
func New(node string, spec Spec) Claim {
	return Claim{APIVersion: APIVersion, Kind: Kind, Meta: Meta{Name: node}, Spec: spec}
}

// Patch is the body of a check-in.
type Patch struct {
	Spec Spec `json:"spec"`
}

// Spec is what a machine asks for.
type Spec struct {
	// Addresses are the IP addresses, at least one, and any DNS names beside the
	// node's name, that the kubelet reports. It may report no others, and no two
	// nodes may share one.
	Addresses []string `json:"addresses"`
	Tokens    Digests  `json:"tokens"`
}

// Digests stand for a node's two tokens.
type Digests struct {
	Kubelet Digest `json:"kubelet"`
	Proxy   Digest `json:"proxy"`
}

// Digest stands for a token from token.Mint.
type Digest struct {
	ID   string     `json:"id"`
	Hash token.Hash `json:"sha256"`
}

// DigestsOf returns the digests of a node's tokens.
func DigestsOf(kubelet, proxy token.Value) Digests {
	return Digests{Digest{kubelet.ID(), kubelet.Hash()}, Digest{proxy.ID(), proxy.Hash()}}
}

// Status is the daemons' word on a claim.
type Status struct {
	Member
	// Due tells the machine to renew its tokens. It is as of the last check-in.
	Due bool `json:"due,omitempty"`
	// Daemon is the one that admitted the last request.
	Daemon string `json:"daemon,omitempty"`
	Stamp  Stamp  `json:"stamp"`
}

var (
	dnsName = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?(\.[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)*$`)
	tokenID = regexp.MustCompile(`^[a-f][0-9a-f]{11}$`)
)

func isDNSName(name string) bool { return len(name) <= 253 && dnsName.MatchString(name) }

// CheckName returns an error unless a joined node can have this name.
func CheckName(node string) error {
	switch {
	case !isDNSName(node):
		return errors.Errorf("%.64q is not a node name: use up to 253 lower-case letters, digits, '-' and '.'", node)
	case strings.Trim(node, "0123456789.") == "":
		// As a holder it would read as a unit, and in a certificate as an address.
		return errors.Errorf("%q is not a node name: put a letter in it", node)
	}
	return nil
}

// Check returns an error unless the spec is well formed.
func (s Spec) Check() error {
	kubelet, proxy := s.Tokens.Kubelet, s.Tokens.Proxy
	if !tokenID.MatchString(kubelet.ID) || !tokenID.MatchString(proxy.ID) || kubelet.ID == proxy.ID ||
		kubelet.Hash == proxy.Hash || kubelet.Hash == (token.Hash{}) || proxy.Hash == (token.Hash{}) {
		return errors.New("it lacks the ids and hashes of two tokens: join with `muster join`")
	}
	return CheckAddresses(s.Addresses)
}

// CheckAddresses returns an error unless a claim can have these addresses.
func CheckAddresses(addresses []string) error {
	if len(addresses) > MaxAddresses {
		return errors.Errorf("it has %d addresses and the limit is %d: give only those that the kubelet reports", len(addresses), MaxAddresses)
	}
	hasIP := false
	for i, address := range addresses {
		if err := CheckAddress(address); err != nil {
			return err
		}
		if slices.Contains(addresses[:i], address) {
			return errors.Errorf("address %s is given twice", address)
		}
		_, err := netip.ParseAddr(address)
		hasIP = hasIP || err == nil
	}
	if !hasIP {
		return errors.New("it has no IP address: give the one at which the control plane reaches the kubelet")
	}
	return nil
}

// CheckAddress returns an error unless a node can have this IP address or DNS name.
func CheckAddress(address string) error {
	switch ip, err := netip.ParseAddr(address); {
	case err != nil && !isDNSName(address):
		return errors.Errorf("%.64q is neither an IP address nor a DNS name in lower case", address)
	case err == nil && (ip.IsUnspecified() || ip.IsMulticast()):
		return errors.Errorf("%.64q is not the address of one machine", address)
	case address != Canonical(address):
		return errors.Errorf("write address %.64q as %s", address, Canonical(address))
	}
	return nil
}

// Canonical returns the one way in which claims write an IP address or DNS name.
func Canonical(address string) string {
	if ip, err := netip.ParseAddr(address); err == nil {
		return ip.Unmap().WithZone("").String()
	}
	return strings.TrimSuffix(strings.ToLower(address), ".")
}

// Package cni reads and writes the kubernetes-cni interface, on which a
// subordinate network charm describes the pod network.
package cni

import (
	"crypto/sha256"
	"encoding/hex"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/hooktool"
)

// Endpoint is the control plane's name for its side of the relation.
const Endpoint = "cni"

// HashKey is the databag key for the hash of the admin kubeconfig.
const HashKey = "kubeconfig-hash"

// Network is the pod network. The zero value means that there is none yet.
type Network struct {
	// CIDR holds the pods' addresses: one range, or two joined by a comma.
	CIDR string
	// ConfFile is the name of a file in /etc/cni/net.d.
	ConfFile string
	// Privileged is true when a related plugin runs privileged pods.
	Privileged bool
}

var (
	confFileName      = regexp.MustCompile(`^\w[\w.-]*\.\w+$`)
	privilegedPlugins = []string{"calico", "kube-ovn", "cilium"}
)

// Parse reads a network unit's databag. Either key may still be absent.
func Parse(bag hooktool.Bag) (Network, error) {
	n := Network{ConfFile: bag["cni-conf-file"]}
	if n.ConfFile != "" && !confFileName.MatchString(n.ConfFile) {
		return Network{}, errors.Errorf("cannot read cni-conf-file: %.80q is not a file name such as 10-calico.conflist", n.ConfFile)
	}
	ranges := strings.FieldsFunc(bag["cidr"], func(r rune) bool { return r == ',' || r == ' ' })
	for _, text := range ranges {
		if _, err := netip.ParsePrefix(text); err != nil {
			return Network{}, errors.Errorf("cannot read cidr: %.80q is not a range such as 192.168.0.0/16", text)
		}
	}
	n.CIDR = strings.Join(ranges, ",")
	n.Privileged = slices.ContainsFunc(privilegedPlugins, func(name string) bool { return strings.Contains(n.ConfFile, name) })
	return n, nil
}

// Choose returns the network of the application named preferred or, when that
// is empty, of the first by name. Any plugin can need privileged pods, chosen or not.
func Choose(byApplication map[string]Network, preferred string) Network {
	first, privileged := "", false
	for name, n := range byApplication {
		privileged = privileged || n.Privileged
		if first == "" || name < first {
			first = name
		}
	}
	if preferred == "" {
		preferred = first
	}
	chosen := byApplication[preferred]
	chosen.Privileged = privileged
	return chosen
}

// Offer returns the control plane's keys. A plugin starts work once it sees the
// hash of the admin kubeconfig, so that is left out while kubeconfig is empty.
func Offer(kubeconfig []byte, serviceCIDR, registry string) hooktool.Bag {
	bag := hooktool.Bag{"service-cidr": serviceCIDR, "image-registry": registry}
	if len(kubeconfig) > 0 {
		sum := sha256.Sum256(kubeconfig)
		bag[HashKey] = hex.EncodeToString(sum[:])
	}
	return bag
}

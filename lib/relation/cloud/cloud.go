// Package cloud writes the interfaces of the AWS, GCP and Azure integrators,
// which tag a unit's machine and give it rights in its cloud.
package cloud

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"unicode/utf8"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/relation/internal/wire"
)

// Cloud is one integrator's interface.
type Cloud struct {
	// Endpoint is the control plane's name for its side of the relation.
	Endpoint string

	// machineKeys say which machine asks. Answers are filed under the first.
	machineKeys []string
	// identify reads their values, in that order.
	identify func(context.Context, Metadata) ([]string, error)
	// request gives the other keys, the machine's being known.
	request func(c Cluster, machine hooktool.Bag) hooktool.Bag
	// receipt is what the integrator answers to a databag that it has served.
	receipt func(own hooktool.Bag) string
}

// All returns every cloud.
func All() []Cloud { return []Cloud{aws, azure, gcp} }

// Cluster is who asks.
type Cluster struct{ Name, Application, ModelUUID string }

// identifier keeps a page of HTML, such as a proxy's, from passing for a machine's name.
// Its length is checked apart: in the pattern, that would take 5 MB at every start.
var identifier = regexp.MustCompile(`^[\pL\pN_.()-]+$`)

const maxIdentifier = 128

// Request returns the unit's keys, given those that it has now. It reads the
// metadata only if they do not name the machine yet.
func (c Cloud) Request(ctx context.Context, metadata Metadata, cluster Cluster, own hooktool.Bag) (hooktool.Bag, error) {
	machine := hooktool.Bag{}
	for _, key := range c.machineKeys {
		if text := decodeString(own[key]); text != "" {
			machine[key] = wire.JSON(text)
		}
	}
	if len(machine) < len(c.machineKeys) {
		ctx, cancel := context.WithTimeout(ctx, metadataTimeout)
		defer cancel()
		values, err := c.identify(ctx, metadata)
		if err != nil {
			return nil, errors.Annotatef(err, "cannot read this machine's %s metadata", c.Endpoint)
		}
		for i, key := range c.machineKeys {
			if !identifier.MatchString(values[i]) || utf8.RuneCountInString(values[i]) > maxIdentifier {
				return nil, errors.Errorf("cannot read this machine's %s metadata: it has no usable %s", c.Endpoint, key)
			}
			machine[key] = wire.JSON(values[i])
		}
	}
	return c.request(cluster, machine), nil
}

// Served reports whether an integrator's databag answers the request in the unit's own.
func (c Cloud) Served(own, answer hooktool.Bag) (bool, error) {
	if answer["completed"] == "" {
		return false, nil
	}
	var receipts map[string]json.RawMessage
	if json.Unmarshal([]byte(answer["completed"]), &receipts) != nil {
		return false, errors.New("completed is not a JSON object")
	}
	return decodeString(string(receipts[decodeString(own[c.machineKeys[0]])])) == c.receipt(own), nil
}

// decodeString gives "" for anything but a JSON string.
func decodeString(text string) (value string) {
	if json.Unmarshal([]byte(text), &value) != nil {
		return ""
	}
	return value
}

// withRights adds to a machine's keys the rights that every cloud's controller
// and storage driver need, and more.
func withRights(machine hooktool.Bag, more ...string) hooktool.Bag {
	bag := maps.Clone(machine)
	for _, right := range append(more, "instance-inspection", "network-management", "dns-management", "block-storage-management", "object-storage-management") {
		bag["enable-"+right] = "true"
	}
	return bag
}

// labelled finishes a request to GCP or Azure, whose labels go under key.
func labelled(bag hooktool.Bag, c Cluster, key string) hooktool.Bag {
	bag["charm"], bag["model-uuid"] = wire.JSON(c.Application), wire.JSON(c.ModelUUID)
	bag[key] = wire.JSON(map[string]string{"k8s-io-cluster-name": c.Name, "k8s-io-role-master": "master"})
	bag["requested"] = fmt.Sprintf("%x", sha256.Sum256([]byte(wire.JSON(bag))))
	return bag
}

// echo is the receipt of GCP and Azure.
func echo(own hooktool.Bag) string { return own["requested"] }

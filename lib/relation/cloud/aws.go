package cloud

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/relation/internal/wire"
)

var aws = Cloud{
	Endpoint:    "aws",
	machineKeys: []string{"instance-id", "region"},
	identify: func(ctx context.Context, m Metadata) ([]string, error) {
		session, err := m.read(ctx, http.MethodPut, "/latest/api/token", "X-aws-ec2-metadata-token-ttl-seconds", "60")
		if err != nil {
			return nil, err
		}
		// The region is not always the zone less a letter: us-west-2-lax-1a is in us-west-2.
		return m.readEach(ctx, "X-aws-ec2-metadata-token", session, "/latest/meta-data/instance-id", "/latest/meta-data/placement/region")
	},
	request: func(c Cluster, machine hooktool.Bag) hooktool.Bag {
		bag := withRights(machine, "load-balancer-management", "autoscaling-readonly", "instance-modification", "region-readonly")
		tags := map[string]string{"kubernetes.io/cluster/" + c.Name: "owned"}
		bag["instance-security-group-tags"], bag["instance-subnet-tags"] = wire.JSON(tags), wire.JSON(tags)
		tags["k8s.io/role/master"] = "true"
		bag["instance-tags"] = wire.JSON(tags)
		bag["object-storage-management-patterns"] = wire.List([]string{"arn:aws:s3:::kubernetes-*"})
		bag["requested"] = "true"
		return bag
	},
	receipt: awsReceipt,
}

// awsReceipt hashes the whole databag, Juju's own keys included, with each value
// decoded if it is JSON and the lot written as by Python's json.dumps.
func awsReceipt(own hooktool.Bag) string {
	decoded := map[string]any{}
	for key, text := range own {
		var value any
		if json.Unmarshal([]byte(text), &value) != nil {
			value = text
		}
		decoded[key] = value
	}
	var lines bytes.Buffer
	_ = json.Indent(&lines, []byte(wire.JSON(decoded)), "", "") // It is valid JSON.
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.NewReplacer(",\n", ", ", "\n", "").Replace(lines.String()))))
}

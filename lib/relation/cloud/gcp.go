package cloud

import (
	"context"
	"strings"

	"github.com/muster-charm/muster/lib/hooktool"
)

var gcp = Cloud{
	Endpoint:    "gcp",
	machineKeys: []string{"instance", "zone"},
	identify: func(ctx context.Context, m Metadata) ([]string, error) {
		values, err := m.readEach(ctx, "Metadata-Flavor", "Google", "/computeMetadata/v1/instance/name", "/computeMetadata/v1/instance/zone")
		if err != nil {
			return nil, err
		}
		return []string{values[0], values[1][strings.LastIndex(values[1], "/")+1:]}, nil
	},
	request: func(c Cluster, machine hooktool.Bag) hooktool.Bag {
		return labelled(withRights(machine, "security-management"), c, "instance-labels")
	},
	receipt: echo,
}

package cloud

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/hooktool"
)

var azure = Cloud{
	Endpoint:    "azure",
	machineKeys: []string{"vm-id", "vm-name", "vm-location", "res-group", "subscription-id"},
	identify: func(ctx context.Context, m Metadata) ([]string, error) {
		text, err := m.read(ctx, http.MethodGet, "/metadata/instance?api-version=2017-12-01", "Metadata", "true")
		if err != nil {
			return nil, err
		}
		var instance struct {
			Compute struct{ VMID, Name, Location, ResourceGroupName, SubscriptionID string }
		}
		if json.Unmarshal([]byte(text), &instance) != nil {
			return nil, errors.New("it is not the JSON of an instance")
		}
		vm := instance.Compute
		return []string{vm.VMID, vm.Name, vm.Location, vm.ResourceGroupName, vm.SubscriptionID}, nil
	},
	request: func(c Cluster, machine hooktool.Bag) hooktool.Bag {
		return labelled(withRights(machine, "security-management", "loadbalancer-management"), c, "instance-tags")
	},
	receipt: echo,
}

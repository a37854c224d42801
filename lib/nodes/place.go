package nodes

import (
	"maps"
	"strings"

	"github.com/muster-charm/muster/lib/label"
)

// Place is where a machine is. Either part may be unknown.
type Place struct{ Zone, Cloud string }

// CloudOf returns the value of the label juju.io/cloud for a machine's DMI
// vendor, or "" for a vendor that is no cloud.
func CloudOf(vendor string) string {
	for _, known := range []struct{ vendor, cloud string }{
		{"Amazon", "ec2"}, {"Google", "gce"}, {"Microsoft", "azure"}, {"OpenStack", "openstack"}, {"VMware", "vsphere"},
	} {
		if strings.Contains(vendor, known.vendor) {
			return known.cloud
		}
	}
	return ""
}

// labels leaves out a zone that is no label value, such as one with a space.
func (p Place) labels() label.Set {
	labels := label.Set{"topology.kubernetes.io/zone": p.Zone, "juju.io/cloud": p.Cloud}
	maps.DeleteFunc(labels, func(key, value string) bool { return value == "" || label.Check(key, value) != nil })
	return labels
}

package cni_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/relation/cni"
)

func TestParse(t *testing.T) {
	for _, c := range []struct {
		cidr, file string
		want       cni.Network
		fault      string
	}{
		{},
		{cidr: "10.1.0.0/16", file: "10-flannel.conflist", want: cni.Network{CIDR: "10.1.0.0/16", ConfFile: "10-flannel.conflist"}},
		{cidr: "10.1.0.0/16, fd00::/64", want: cni.Network{CIDR: "10.1.0.0/16,fd00::/64"}},
		{file: "10-calico.conflist", want: cni.Network{ConfFile: "10-calico.conflist", Privileged: true}},
		{file: "01-kube-ovn.conflist", want: cni.Network{ConfFile: "01-kube-ovn.conflist", Privileged: true}},
		{file: "05-cilium.conf", want: cni.Network{ConfFile: "05-cilium.conf", Privileged: true}},
		{cidr: "10.1.0.0", fault: "cidr"},
		{file: "../10-calico.conflist", fault: "cni-conf-file"},
		{file: "calico", fault: "cni-conf-file"},
	} {
		network, err := cni.Parse(hooktool.Bag{"cidr": c.cidr, "cni-conf-file": c.file})
		if c.fault != "" {
			assert.ErrorContains(t, err, "cannot read "+c.fault)
			continue
		}
		require.NoError(t, err)
		assert.Equal(t, c.want, network)
	}
}

func TestChoose(t *testing.T) {
	related := map[string]cni.Network{"flannel": {ConfFile: "f.conf"}, "calico": {ConfFile: "c.conf", Privileged: true}}
	assert.Equal(t, cni.Network{ConfFile: "c.conf", Privileged: true}, cni.Choose(related, ""))
	assert.Equal(t, cni.Network{ConfFile: "f.conf", Privileged: true}, cni.Choose(related, "flannel"))
	assert.Equal(t, cni.Network{Privileged: true}, cni.Choose(related, "absent"))
	assert.Zero(t, cni.Choose(nil, ""))
}

func TestOfferHasAHashOnlyOnceThereIsAKubeconfig(t *testing.T) {
	assert.Equal(t, hooktool.Bag{"service-cidr": "10.152.183.0/24", "image-registry": "r"}, cni.Offer(nil, "10.152.183.0/24", "r"))
	assert.Equal(t, "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad", cni.Offer([]byte("abc"), "", "")["kubeconfig-hash"])
}

package coredns_test

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster-charm/muster/lib/coredns"
)

func TestTheImageFollowsKubernetes(t *testing.T) {
	for minor, tag := range map[int]string{29: "1.11.1", 32: "1.11.1", 33: "v1.12.0", 34: "v1.12.1", 35: "v1.13.1", 99: "v1.13.1"} {
		assert.Equal(t, "r.example/coredns/coredns:"+tag, coredns.Image("r.example", minor))
	}
}

func TestTheFirstAddressIsTheTenth(t *testing.T) {
	assert.Equal(t, "10.152.183.10", coredns.FirstAddress(netip.MustParsePrefix("10.152.183.0/24")))
	assert.Equal(t, "fd00::a", coredns.FirstAddress(netip.MustParsePrefix("fd00::/108")))
}

func TestThreeEarlierDomainsAreKept(t *testing.T) {
	var h coredns.History
	for _, domain := range []string{"a", "b", "c", "d", "d", "e", "c"} {
		h = h.WithDomain(domain)
	}
	assert.Equal(t, []string{"c", "e", "d", "b"}, h.Domains)
}

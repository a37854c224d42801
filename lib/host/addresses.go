package host

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// WithoutTemporary returns the addresses that the kernel has not marked as
// temporary. Those are IPv6 privacy addresses, which last about a day.
func (h *Host) WithoutTemporary(addresses []string) []string {
	const flagTemporary = 0x01
	temporary := map[string]bool{}
	table, _ := h.ReadFile("/proc/net/if_inet6") // A machine without IPv6 has none.
	for line := range strings.Lines(string(table)) {
		var raw []byte
		var index, prefix, scope, flags int
		if _, err := fmt.Sscanf(line, "%x %x %x %x %x", &raw, &index, &prefix, &scope, &flags); err == nil && flags&flagTemporary != 0 {
			address, _ := netip.AddrFromSlice(raw)
			temporary[address.String()] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(addresses), func(address string) bool { return temporary[address] })
}

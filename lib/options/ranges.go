package options

import (
	"fmt"
	"net/netip"
	"slices"
)

// Holds reports whether every address of the other ranges is in these, with the same family first.
func (c CIDRs) Holds(other CIDRs) bool {
	if len(other) > len(c) {
		return false
	}
	for i, prefix := range other {
		if !within(prefix, c[i]) {
			return false
		}
	}
	return true
}

// Beyond returns those of the ranges that have addresses outside the others.
func (c CIDRs) Beyond(others CIDRs) CIDRs {
	return slices.DeleteFunc(slices.Clone(c), func(prefix netip.Prefix) bool {
		return slices.ContainsFunc(others, func(other netip.Prefix) bool { return within(prefix, other) })
	})
}

// Contains reports whether an address is in one of the ranges.
func (c CIDRs) Contains(address netip.Addr) bool {
	return slices.ContainsFunc(c, func(prefix netip.Prefix) bool { return prefix.Contains(address) })
}

func within(inner, outer netip.Prefix) bool {
	return outer.Bits() <= inner.Bits() && outer.Contains(inner.Addr())
}

// NarrowingError is a value of service-cidr that gives up addresses which Services may have.
type NarrowingError struct{ InUse, Wanted CIDRs }

func (e *NarrowingError) Error() string {
	wider := slices.Clone(e.InUse)
	wider[0] = netip.PrefixFrom(wider[0].Addr(), max(0, wider[0].Bits()-1)).Masked()
	return fmt.Sprintf("it would strand the Services in %s: set it back, widen it as in %s, or add a range of the other IP family after it",
		e.InUse, wider)
}

// ServiceRangeFaults refuses a valid service-cidr that does not hold the ranges in use.
func ServiceRangeFaults(raw Raw, inUse CIDRs) []*Error {
	if wanted, err := parseServiceCIDRs(raw.ServiceCIDR); err == nil && !wanted.Holds(inUse) {
		return []*Error{{Option: "service-cidr", Cause: &NarrowingError{inUse, wanted}}}
	}
	return nil
}

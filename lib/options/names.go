package options

import (
	"cmp"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/juju/errors"
)

const (
	maxDNSName = 253
	dnsLabel   = `[a-zA-Z0-9]([-a-zA-Z0-9]{0,61}[a-zA-Z0-9])?`
	dnsName    = dnsLabel + `(\.` + dnsLabel + `)*`
	snapName   = `[a-zA-Z0-9]([-_.]?[a-zA-Z0-9])*`
	snapRisk   = `(stable|candidate|beta|edge)(/` + snapName + `)?`
	// The API server needs at least eight Service addresses.
	minServiceBits = 3
)

var (
	dnsPattern         = regexp.MustCompile(`^` + dnsName + `$`)
	numericEnd         = regexp.MustCompile(`(^|\.)\d+$`)
	channelPattern     = regexp.MustCompile(`^(` + snapRisk + `|` + snapName + `(/` + snapRisk + `)?)$`)
	registryPattern    = regexp.MustCompile(`^(` + dnsName + `|\[[0-9a-fA-F:]+\])(:\d{1,5})?(/[a-z0-9]+([-._]+[a-z0-9]+)*)*$`)
	imagePattern       = regexp.MustCompile(strings.TrimSuffix(registryPattern.String(), "$") + `(:\w[\w.-]{0,127})?(@sha256:[0-9a-f]{64})?$`)
	applicationPattern = regexp.MustCompile(`^[a-z][a-z0-9]*(-[a-z0-9]*[a-z][a-z0-9]*)*$`)
)

// Channel is a snap channel, spelled in full as snapd reports it: track/risk[/branch].
type Channel string

func parseChannel(text string) (Channel, error) {
	text = strings.TrimSpace(text)
	if !channelPattern.MatchString(text) {
		return "", errors.Errorf("%q is not a snap channel: write track/risk, such as 1.35/stable; the risk is stable, candidate, beta or edge", text)
	}
	first, _, hasMore := strings.Cut(text, "/")
	switch {
	case slices.Contains([]string{"stable", "candidate", "beta", "edge"}, first):
		text = "latest/" + text
	case !hasMore:
		text += "/stable"
	}
	return Channel(text), nil
}

func parseServiceCIDRs(text string) (CIDRs, error) {
	var cidrs CIDRs
	for part := range strings.SplitSeq(text, ",") {
		prefix, err := netip.ParsePrefix(strings.TrimSpace(part))
		if err != nil || prefix.Addr().Is4In6() {
			return nil, errors.Errorf("%q is not a CIDR: write a range such as 10.152.183.0/24", part)
		}
		if longest := prefix.Addr().BitLen() - minServiceBits; prefix.Bits() > longest {
			return nil, errors.Errorf("%s has too few addresses: use /%d or a wider range", prefix, longest)
		}
		if slices.ContainsFunc(cidrs, func(other netip.Prefix) bool { return other.Addr().Is4() == prefix.Addr().Is4() }) {
			return nil, errors.Errorf("%s is a second range of its IP family: give one range, or one IPv4 and one IPv6 range", prefix)
		}
		cidrs = append(cidrs, prefix.Masked())
	}
	return cidrs, nil
}

// isDNSName is false for a name that ends in a number, which is a mistyped address.
func isDNSName(text string) bool {
	return len(text) <= maxDNSName && dnsPattern.MatchString(text) && !numericEnd.MatchString(text)
}

func parseDomain(text string) (string, error) {
	domain := strings.TrimSuffix(strings.TrimSpace(text), ".")
	if !isDNSName(domain) {
		return "", errors.Errorf("%q is not a DNS name: write one such as cluster.local", text)
	}
	return domain, nil
}

func parseAddresses(text string) ([]string, error) { return parseHosts(text, "") }

type balancers struct {
	hosts []string
	first string
}

// parseBalancers reads addresses and names, each with port 6443 unless it has its own.
func parseBalancers(text string) (b balancers, err error) {
	for entry := range strings.FieldsSeq(text) {
		name, port, err := net.SplitHostPort(entry)
		if err != nil {
			name, port = strings.TrimSuffix(strings.TrimPrefix(entry, "["), "]"), "6443"
		}
		hosts, err := parseAddresses(name)
		number, portErr := strconv.ParseUint(port, 10, 16)
		if err != nil || len(hosts) != 1 || portErr != nil || number == 0 {
			return balancers{}, errors.Errorf("%q is neither an IP address nor a DNS name, with or without a port: "+
				"separate entries with spaces, as in 10.0.0.9 [fd00::9]:8443 lb.example:443", entry)
		}
		b.hosts = append(b.hosts, hosts[0])
		b.first = cmp.Or(b.first, net.JoinHostPort(hosts[0], strconv.FormatUint(number, 10)))
	}
	return b, nil
}

func parseSANs(text string) ([]string, error) { return parseHosts(text, "*.") }

// parseHosts reads IP addresses, and DNS names that may start with wildcard.
func parseHosts(text, wildcard string) ([]string, error) {
	var hosts []string
	for host := range strings.FieldsSeq(text) {
		if addr, err := netip.ParseAddr(host); err == nil && addr.Zone() == "" {
			host = addr.String()
		} else if !isDNSName(strings.TrimPrefix(host, wildcard)) {
			return nil, errors.Errorf("%q is neither an IP address nor a DNS name: separate entries with spaces, and give no scheme or port", host)
		}
		hosts = append(hosts, host)
	}
	return hosts, nil
}

func parseRegistry(text string) (string, error) {
	registry := strings.TrimSuffix(strings.TrimSpace(text), "/")
	if !registryPattern.MatchString(registry) {
		return "", errors.New("it is not an image registry: write host[:port][/path] with no scheme or password, such as registry.example:443/cdk")
	}
	return registry, nil
}

func parseImage(text string) (string, error) {
	const maxImage = 512
	image := strings.TrimSpace(text)
	if image != "" && (len(image) > maxImage || !imagePattern.MatchString(image)) {
		return "", errors.Errorf("it is not an image's name of at most %d characters: write one such as registry.k8s.io/coredns/coredns:v1.12.1, or nothing", maxImage)
	}
	return image, nil
}

func parseApplication(text string) (string, error) {
	name := strings.TrimSpace(text)
	if name != "" && !applicationPattern.MatchString(name) {
		return "", errors.Errorf("%q is not an application name: give one such as calico, or nothing", text)
	}
	return name, nil
}

func parseHTTPSURL(text string) (string, error) {
	text = strings.TrimSpace(text)
	if text == "" {
		return "", nil
	}
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "https" || u.Hostname() == "" {
		return "", errors.New("it is not an HTTPS URL, and tokens are sent there: write one such as https://auth.example:8443/authenticate")
	}
	return text, nil
}

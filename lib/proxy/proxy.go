// Package proxy turns a Juju model's proxy settings into those of a program
// that also talks to the cluster.
//
// Nodes come and go at addresses that nobody can list in advance, and a program
// reads its settings only when it starts. So the rule is the other way round:
// every IP address is reached directly, but for a public one that the program
// is configured to call. Names go through the proxy unless they are the cluster's.
package proxy

import (
	"cmp"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/juju/errors"
	"golang.org/x/net/http/httpproxy"
)

// maxLength keeps each variable well below the 128 KiB with which Linux starts no program.
const maxLength = 64 << 10

// Settings say which proxy to use, and for what. The zero value uses none.
type Settings struct {
	http, https string
	// direct holds the entries of no_proxy, joined by commas.
	direct string
}

// FromEnv reads a hook's settings: the model's juju-*-proxy, or else its older *-proxy.
func FromEnv(getenv func(string) string) Settings {
	s := Settings{getenv("JUJU_CHARM_HTTP_PROXY"), getenv("JUJU_CHARM_HTTPS_PROXY"), getenv("JUJU_CHARM_NO_PROXY")}
	if s.none() {
		s = Settings{getenv("http_proxy"), getenv("https_proxy"), getenv("no_proxy")}
	}
	return s
}

func (s Settings) none() bool { return s.http == "" && s.https == "" }

// String keeps a password out of whatever prints the settings.
func (s Settings) String() string {
	if s.none() {
		return "no proxy"
	}
	return "a proxy"
}

// Check refuses what a program would ignore, or quote in its log with the password.
func (s Settings) Check() error {
	for _, setting := range [][2]string{{"http-proxy", s.http}, {"https-proxy", s.https}} {
		if setting[1] != "" && !isProxyURL(setting[1]) {
			return errors.Errorf("cannot use the model's %s: it is not a URL such as http://user:password@proxy.example:3128, "+
				"with %%XX for special characters in the password: correct it with juju model-config", setting[0])
		}
	}
	if !s.none() && len(strings.Join(names(s.direct), ",")) > maxLength {
		return errors.New("cannot use the model's no-proxy: its names are longer than 64 KiB: list domains in place of hosts")
	}
	return nil
}

func isProxyURL(text string) bool {
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	u, err := url.Parse(text)
	return err == nil && len(text) <= maxLength && !strings.ContainsFunc(text, unicode.IsSpace) &&
		slices.Contains([]string{"http", "https", "socks5", "socks5h"}, u.Scheme) &&
		u.Hostname() != "" && strings.Trim(u.Path, "/")+u.RawQuery+u.Fragment == ""
}

// Within returns the settings of a program in a cluster. Inside lists the
// cluster's names, domains and ranges, as no_proxy does. Configuration is any
// text that holds the URLs which the program is to call.
func (s Settings) Within(inside []string, configuration string) Settings {
	if s.none() {
		return Settings{}
	}
	s.direct = strings.Join(slices.Concat(entries(s.direct), inside, []string{"localhost", sharedAddressSpace}), ",")
	ranges := []netip.Prefix{netip.MustParsePrefix("0.0.0.0/0"), netip.MustParsePrefix("::/0")}
	for _, match := range addressInURL.FindAllStringSubmatch(configuration, -1) {
		address, err := netip.ParseAddr(cmp.Or(match[1], match[2]))
		if err == nil && address.IsGlobalUnicast() && !address.IsPrivate() && s.For(match[0]) != "" {
			ranges = without(ranges, address)
		}
	}
	direct := names(s.direct)
	for _, r := range ranges {
		direct = append(direct, r.String())
	}
	slices.Sort(direct)
	s.direct = strings.Join(slices.Compact(direct), ",")
	return s
}

// sharedAddressSpace is as private as the ranges that netip knows (RFC 6598).
const sharedAddressSpace = "100.64.0.0/10"

var addressInURL = regexp.MustCompile(`https?://(?:\[([0-9a-fA-F:]+)\]|([\w.-]+))(?::\d+)?`)

func entries(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
}

// names leaves the addresses and ranges out of a list. Some sites list thousands.
func names(list string) []string {
	return slices.DeleteFunc(entries(list), func(entry string) bool {
		address, _, _ := strings.Cut(entry, "/")
		_, err := netip.ParseAddr(address)
		return err == nil
	})
}

// without cuts one address out of some ranges, since no_proxy knows no exceptions.
func without(ranges []netip.Prefix, address netip.Addr) []netip.Prefix {
	i := slices.IndexFunc(ranges, func(r netip.Prefix) bool { return r.Contains(address) })
	if i < 0 {
		return ranges
	}
	for bit := ranges[i].Bits(); bit < address.BitLen(); bit++ {
		flipped := address.AsSlice()
		flipped[bit/8] ^= 0x80 >> (bit % 8)
		neighbour, _ := netip.AddrFromSlice(flipped)
		ranges = append(ranges, netip.PrefixFrom(neighbour, bit+1).Masked())
	}
	return slices.Delete(ranges, i, i+1)
}

// For returns the proxy through which a Go program calls a URL, or "" for none.
func (s Settings) For(target string) string {
	parsed, err := url.Parse(target)
	if err != nil {
		return ""
	}
	config := httpproxy.Config{HTTPProxy: s.http, HTTPSProxy: s.https, NoProxy: s.direct}
	if via, _ := config.ProxyFunc()(parsed); via != nil { // It fails only under CGI.
		return via.String()
	}
	return ""
}

// Environment returns the settings as variables, in both of the usual spellings.
// They may hold a password. Without a proxy there are none.
func (s Settings) Environment() map[string]string {
	if s.none() {
		return nil
	}
	return map[string]string{
		"HTTP_PROXY": s.http, "HTTPS_PROXY": s.https, "NO_PROXY": s.direct,
		"http_proxy": s.http, "https_proxy": s.https, "no_proxy": s.direct,
	}
}

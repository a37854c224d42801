// Package wire holds the encodings that several relation interfaces share.
package wire

import (
	"encoding/json"
	"net/netip"
	"regexp"
	"strings"
)

// JSON encodes plain data, with map keys in order. It panics on a type that
// JSON cannot hold, which is a bug in the caller.
func JSON(v any) string {
	text, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return string(text)
}

// List encodes strings as Python's json.dumps does, so that taking over from
// the existing charm changes no byte. No items give [], never null.
func List(items []string) string {
	quoted := make([]string, len(items))
	for i, item := range items {
		quoted[i] = JSON(item)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

var dnsName = regexp.MustCompile(`^\w([\w-]*\w)?(\.\w([\w-]*\w)?)*\.?$`)

// IsDNSName reports whether text is a name that may go into a URL or a certificate.
func IsDNSName(text string) bool { return len(text) <= 253 && dnsName.MatchString(text) }

// IsIP reports whether text is an IP address with no zone.
func IsIP(text string) bool {
	addr, err := netip.ParseAddr(text)
	return err == nil && addr.Zone() == ""
}

package kube

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"regexp"
	"strings"
)

const (
	// SystemNamespace holds the cluster's own objects.
	SystemNamespace = "kube-system"

	managedByLabel = "app.kubernetes.io/managed-by"
)

// Meta is the part of an object's metadata that Muster uses.
type Meta struct {
	Name            string            `json:"name,omitempty"`
	Namespace       string            `json:"namespace,omitempty"`
	UID             string            `json:"uid,omitempty"`
	ResourceVersion string            `json:"resourceVersion,omitempty"`
	Labels          map[string]string `json:"labels,omitempty"`
	Annotations     map[string]string `json:"annotations,omitempty"`
}

// Managed reports whether Muster made the object.
func (m Meta) Managed() bool {
	return m.Labels[managedByLabel] == fieldManager
}

// Of reports whether Muster made the object for the Set with a name.
func (m Meta) Of(set string) bool { return m.Managed() && m.Labels[componentLabel] == set }

var unsafeInName = regexp.MustCompile(`[^a-z0-9]+`)

// ObjectName returns a DNS label for parts: as much of them as fits, for people,
// and 8 bytes of their hash, which keeps apart what sanitising makes equal.
func ObjectName(parts ...string) string {
	const readableLength = 63 - len("-0123456789abcdef")
	readable := unsafeInName.ReplaceAllString(strings.ToLower("muster-"+strings.Join(parts, "-")), "-")
	readable = strings.TrimRight(readable[:min(len(readable), readableLength)], "-")
	sum := hashParts(parts...)
	return readable + "-" + hex.EncodeToString(sum[:8])
}

// hashParts hashes each part after its length, so that ("ab", "c") and
// ("a", "bc") differ.
func hashParts(parts ...string) [sha256.Size]byte {
	var data []byte
	for _, part := range parts {
		data = append(binary.BigEndian.AppendUint16(data, uint16(len(part))), part...)
	}
	return sha256.Sum256(data)
}

// Package etcd reads the etcd interface, on which each etcd unit says how to
// reach the cluster. The control plane writes nothing.
package etcd

import (
	"bytes"
	"net/url"
	"slices"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/certs"
	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/relation/internal/wire"
)

// Endpoint is the control plane's name for its side of the relation.
const Endpoint = "etcd"

// Cluster is how to reach etcd.
type Cluster struct {
	// ConnectionString is the members' URLs, sorted and joined by commas.
	ConnectionString string
	// CA, Cert and Key are PEM, and Key belongs to Cert.
	CA, Cert, Key []byte
}

// Parse reads one etcd unit's databag. The error is errors.NotYetAvailable
// until the unit has written them all.
func Parse(bag hooktool.Bag) (Cluster, error) {
	connection, ca, cert, key := bag["connection_string"], bag["client_ca"], bag["client_cert"], bag["client_key"]
	if connection == "" || ca == "" || cert == "" || key == "" {
		return Cluster{}, errors.NotYetAvailable
	}
	members := strings.Split(connection, ",")
	for _, member := range members {
		if !isMemberURL(member) {
			return Cluster{}, errors.Errorf("cannot read connection_string: %.80q is not a URL such as https://10.0.0.2:2379", member)
		}
	}
	slices.Sort(members)
	if _, err := certs.Parse([]byte(ca)); err != nil {
		return Cluster{}, errors.Annotate(err, "cannot read client_ca")
	}
	if _, err := certs.Leaf([]byte(cert), []byte(key)); err != nil {
		return Cluster{}, errors.Annotate(err, "cannot use client_cert and client_key")
	}
	return Cluster{
		ConnectionString: strings.Join(slices.Compact(members), ","),
		CA:               []byte(ca), Cert: []byte(cert), Key: []byte(key),
	}, nil
}

// Merge makes one answer of those of several units, of which there must be one.
// A unit that has fallen silent may name only dead members and an old
// certificate. So the newest certificate counts, with every member that is
// named under its CA: a client passes over those that do not answer.
func Merge(answers []Cluster) Cluster {
	merged := certs.Newest(answers, func(c Cluster) []byte { return c.Cert })
	var members []string
	for _, c := range answers {
		if bytes.Equal(bytes.TrimSpace(c.CA), bytes.TrimSpace(merged.CA)) {
			members = append(members, strings.Split(c.ConnectionString, ",")...)
		}
	}
	slices.Sort(members)
	merged.ConnectionString = strings.Join(slices.Compact(members), ",")
	return merged
}

func isMemberURL(text string) bool {
	u, err := url.Parse(text)
	return err == nil && text == "https://"+u.Host && (wire.IsIP(u.Hostname()) || wire.IsDNSName(u.Hostname()))
}

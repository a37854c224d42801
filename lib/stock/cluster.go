package stock

import (
	"bytes"
	"cmp"
	"encoding/pem"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/host"
)

// Where the stock charm has kept the cluster's key and name since 1.29: the
// peers' application databag.
const (
	PeerKey  = "service-account-key"
	PeerName = "cluster-name"
)

// leaderName is the leader setting of older releases. Their other settings are
// copies of files, each under its path.
const leaderName = "cluster_tag"

// Traces are the places in which the stock charm leaves the cluster's key and name.
type Traces struct {
	Peers, LeaderSettings hooktool.Bag
	// KeyFile is the content of this unit's serviceaccount.key.
	KeyFile []byte
	// PublishedName is the cluster-tag that this unit has given to workers.
	PublishedName string
}

// Any reports whether the stock charm has run in this application.
func (t Traces) Any() bool {
	return t.Name() != "" || t.Peers[PeerKey] != "" || t.LeaderSettings[host.ServiceAccountKey] != "" || len(t.KeyFile) > 0
}

// Name returns the cluster's name, or "" if it was never given one.
func (t Traces) Name() string {
	return cmp.Or(t.Peers[PeerName], t.LeaderSettings[leaderName], t.PublishedName)
}

// Key returns the key that signs service-account tokens. The error is
// errors.NotFound if there is none.
func (t Traces) Key() ([]byte, error) {
	err := errors.NotFound
	for _, text := range []string{t.Peers[PeerKey], t.LeaderSettings[host.ServiceAccountKey], string(t.KeyFile)} {
		key := []byte(text)
		switch block, _ := pem.Decode(key); {
		case text == "":
		case block == nil || !strings.HasSuffix(block.Type, "PRIVATE KEY"):
			err = errors.NotValid
		case bytes.Equal(bytes.TrimSpace(key), bytes.TrimSpace(t.KeyFile)):
			return t.KeyFile, nil // The copies differ in their last newline.
		default:
			return key, nil
		}
	}
	return nil, errors.Annotatef(err, "the service-account key")
}

package registrar

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"slices"
	"strings"
	"time"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/claim"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/kube"
	"github.com/muster-charm/muster/lib/token"
)

var requestFeed = kube.Feed[signingRequest]{
	Path: "/apis/certificates.k8s.io/v1/certificatesigningrequests", Fields: "spec.signerName=kubernetes.io/kubelet-serving",
}

// signingRequest is a CertificateSigningRequest. The API server fills in who asks.
type signingRequest struct {
	Metadata struct{ Name, ResourceVersion string }
	Spec     struct {
		Request           []byte
		ExpirationSeconds int64
		Username          string
		Groups            []string
		Extra             map[string][]string
	}
	Status signingStatus

	seen time.Time
}

type signingStatus struct {
	Conditions  []signingCondition `json:"conditions,omitempty"`
	Certificate []byte             `json:"certificate,omitempty"`
}

type signingCondition struct {
	Type    string `json:"type"`
	Status  string `json:"status"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// isOpen reports whether a member waits for an answer.
func (s signingRequest) isOpen() bool {
	return slices.Contains(s.Spec.Groups, claim.MembersGroup) && len(s.Status.Certificate) == 0 &&
		!slices.ContainsFunc(s.Status.Conditions, func(c signingCondition) bool { return c.Type == "Denied" || c.Type == "Failed" })
}

func (s signingRequest) isApproved() bool {
	return slices.ContainsFunc(s.Status.Conditions, func(c signingCondition) bool { return c.Type == "Approved" })
}

func (b *book) seeRequest(s signingRequest, deleted bool, now time.Time) {
	if delete(b.requests, s.Metadata.Name); !deleted && s.isOpen() {
		s.seen = now
		b.requests[s.Metadata.Name] = &s
	}
}

// certify answers members' requests for serving certificates. The daemon signs
// them itself, so nobody who can merely approve a request can have one.
func (b *book) certify(v view) (chores []chore) {
	for _, s := range b.requests {
		if len(chores) == batchSize {
			break
		}
		// Time for the daemon that approved it to sign, and for this book to catch up.
		waited := v.now.Sub(s.seen) >= claim.Spread
		switch asked, err := b.checkRequest(s, v); {
		case err == nil && (waited || !s.isApproved()):
			chores = append(chores, s.sign(asked, v))
		case err != nil && waited && !s.isApproved():
			chores = append(chores, s.deny(err))
		}
	}
	return chores
}

func (b *book) checkRequest(s *signingRequest, v view) (*x509.CertificateRequest, error) {
	m := b.members[strings.TrimPrefix(s.Spec.Username, identity.NodeUserPrefix)]
	if bearer := token.Bearer(s.Spec.Extra); m == nil || !slices.ContainsFunc(m.Pairs, func(p claim.Pair) bool { return p.Kubelet.ID == bearer }) {
		return nil, claim.Refuse(claim.NotHolder, "the token that asked no longer holds the node's name")
	}
	block, _ := pem.Decode(s.Spec.Request)
	if block == nil {
		return nil, claim.Refuse(claim.Malformed, "the request is not PEM")
	}
	asked, err := x509.ParseCertificateRequest(block.Bytes)
	switch {
	case err != nil || asked.CheckSignature() != nil:
		return nil, claim.Refuse(claim.Malformed, "the request is not signed by its key")
	case asked.Subject.CommonName != s.Spec.Username:
		return nil, claim.Refuse(claim.NotHolder, "the request is not in the name of %s", s.Spec.Username)
	case len(asked.EmailAddresses)+len(asked.URIs) > 0 || len(asked.DNSNames)+len(asked.IPAddresses) == 0:
		return nil, claim.Refuse(claim.Malformed, "the request must have DNS names or IP addresses, and no other names")
	}
	addresses := slices.Clone(asked.DNSNames)
	for _, ip := range asked.IPAddresses {
		addresses = append(addresses, ip.String())
	}
	for _, address := range addresses {
		if address = claim.Canonical(address); !b.owns(m, address, v) {
			return nil, claim.Refuse(claim.NotOwnAddress, "%.64q is not an address of node %s", address, m.Node)
		}
	}
	return asked, nil
}

// owns reports whether m has claimed an address, or a cloud's controller has given it to m alone.
func (b *book) owns(m *claim.Member, address string, v view) bool {
	if address == m.Node || slices.Contains(m.Addresses, address) {
		return true
	}
	n := b.nodes[m.Node]
	return n != nil && slices.Contains(n.addresses, address) && claim.CheckAddress(address) == nil && b.checkAddresses(m.Node, []string{address}, nil, v) == nil
}

func (s *signingRequest) answer(ctx context.Context, c *kube.Client, verdict, message string) (version string, err error) {
	conditions := append(slices.Clone(s.Status.Conditions), signingCondition{verdict, "True", "Muster", message})
	return requestFeed.SetStatus(ctx, c, s.Metadata.Name, "approval", s.Metadata.ResourceVersion, signingStatus{Conditions: conditions})
}

func (s *signingRequest) deny(refusal error) chore {
	return chore{"denied a serving certificate", s.Metadata.Name, s.Metadata.ResourceVersion, func(ctx context.Context, c *kube.Client) error {
		if _, err := s.answer(ctx, c, "Denied", refusal.Error()); err != nil {
			return err
		}
		return refusal
	}}
}

func (s *signingRequest) sign(asked *x509.CertificateRequest, v view) chore {
	return chore{"signed a serving certificate", s.Metadata.Name, s.Metadata.ResourceVersion, func(ctx context.Context, c *kube.Client) error {
		version := s.Metadata.ResourceVersion
		certificate, err := issue(asked, s.Spec.ExpirationSeconds, v)
		if err == nil && !s.isApproved() {
			version, err = s.answer(ctx, c, "Approved", "it has only the node's own name and addresses")
		}
		if err == nil {
			_, err = requestFeed.SetStatus(ctx, c, s.Metadata.Name, "status", version, signingStatus{Certificate: certificate})
		}
		return err
	}}
}

// issue makes a certificate that can serve and do nothing else, whatever was asked for.
func issue(asked *x509.CertificateRequest, seconds int64, v view) ([]byte, error) {
	ca, err := tls.X509KeyPair(v.keys.ServingCert, v.keys.ServingKey)
	if err != nil {
		return nil, errors.Annotate(err, "cannot load the serving CA")
	}
	life := claim.ServingLife
	if seconds > 0 {
		life = min(life, time.Duration(seconds)*time.Second)
	}
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject:  pkix.Name{CommonName: asked.Subject.CommonName, Organization: []string{identity.NodesGroup}},
		DNSNames: asked.DNSNames, IPAddresses: asked.IPAddresses,
		NotBefore: v.now.Add(-claim.Skew), NotAfter: v.now.Add(life),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		BasicConstraintsValid: true,
	}, ca.Leaf, asked.PublicKey, ca.PrivateKey)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), errors.Annotate(err, "cannot sign a serving certificate")
}

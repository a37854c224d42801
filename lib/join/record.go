package join

import (
	"crypto/rand"
	"io"
	"os"
	"path"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/claim"
	"github.com/muster-charm/muster/lib/state"
	"github.com/muster-charm/muster/lib/token"
)

// record is all that a machine remembers. Tokens are in it before the cluster
// hears of them, so no crash leaves a claim whose tokens nobody has.
type record struct {
	Request Request `json:"request"`
	// Node is the name. Once granted it stays, whatever becomes of the host name.
	Node string `json:"node,omitempty"`
	// Member is the id of the claim that was last granted, and Addresses are its
	// addresses. IPs are those of them that the kubelet is told.
	Member    string   `json:"member,omitempty"`
	Addresses []string `json:"addresses,omitempty"`
	IPs       []string `json:"ips,omitempty"`
	// Tokens are in the token files. Next replace them once they work.
	Tokens *pair `json:"tokens,omitempty"`
	Next   *pair `json:"next,omitempty"`
}

// pair holds a node's tokens in clear.
type pair struct {
	Kubelet string `json:"kubelet"`
	Proxy   string `json:"proxy"`
	// Renewal is true of tokens that were made for a claim that existed already.
	Renewal bool `json:"renewal,omitempty"`
}

func (p *pair) digests() claim.Digests {
	return claim.DigestsOf(token.Value(p.Kubelet), token.Value(p.Proxy))
}

func (s *session) file() state.Record[record] {
	return state.Record[record]{Path: path.Join(s.Dir, "node.json")}
}

func (s *session) load() (err error) {
	if s.record, err = s.file().Load(s.Host); errors.Is(err, errors.NotValid) {
		return errors.Errorf("%v: delete it and this machine's Node, then run muster join", err)
	}
	if s.untried != nil {
		s.proven, s.Request = s.Request, *s.untried
	}
	return err
}

func (s *session) save() error {
	r := s.record
	if s.untried != nil {
		r.Request = s.proven
	}
	return s.file().Save(s.Host, r)
}

// mint saves two new tokens as the next.
func (s *session) mint(renewal bool) error {
	kubelet, err := token.Mint(rand.Reader)
	if err != nil {
		return err
	}
	proxy, err := token.Mint(rand.Reader)
	if err != nil {
		return err
	}
	s.Next = &pair{kubelet.Reveal(), proxy.Reveal(), renewal}
	return s.save()
}

// joinToken reads the file only once, as it may be a pipe.
func (s *session) joinToken() (token.Value, error) {
	if s.invitation != "" {
		return s.invitation, nil
	}
	text, err := ReadInput(s.Host.Path(s.Request.TokenFile))
	if err != nil {
		return "", errors.Annotate(err, "cannot join without a join token")
	}
	words := strings.Fields(string(text))
	if len(words) != 1 || token.Value(words[0]).ID() == "" {
		return "", errors.Errorf("cannot find a join token in %s: it must hold only the result token of create-join-token", s.Request.TokenFile)
	}
	s.invitation = token.Value(words[0])
	return s.invitation, nil
}

// ReadInput returns the content of one of the operator's files, which may have up to 1 MiB.
func ReadInput(name string) ([]byte, error) {
	const limit = 1 << 20
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, limit+1))
	if len(content) > limit {
		return nil, errors.Errorf("%s is over 1 MiB: name the right file", name)
	}
	return content, err
}

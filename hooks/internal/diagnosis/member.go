package diagnosis

import (
	"slices"
	"strings"
	"time"

	"github.com/muster-charm/muster/hooks/internal/ledger"
	"github.com/muster-charm/muster/lib/claim"
	"github.com/muster-charm/muster/lib/identity"
)

const readJoinLog = "on the machine, read what muster join printed, as in /var/log/cloud-init-output.log"

// joining follows a machine that Juju does not manage from its join token to its Node.
type joining struct {
	*journey
	// member is the zero value if no claim has the name.
	member claim.Member
	// noCopy says why the daemon's copy cannot be read.
	noCopy error
}

// asJoining takes a name that no unit asks for, or <pool>/<node>, for a joined
// node's. It also takes one that a joined node keeps from a unit.
func (j *journey) asJoining(p diagnoseParams) (joining, bool) {
	if !j.ledger.Joining.Begun() {
		return joining{}, false
	}
	name := strings.ToLower(p.Node)
	if pool, node, _ := strings.Cut(p.Unit, "/"); slices.Contains(j.ledger.Joining.Pools, pool) {
		name = node
	}
	if claim.CheckName(name) != nil || j.ledger.JoinPolicy().Units[name] != "" {
		return joining{}, false
	}
	known, err := ledger.DaemonsCopy(j.u)
	m := joining{journey: j, noCopy: err}
	if i := slices.IndexFunc(known.Members, func(m claim.Member) bool { return m.Node == name }); i >= 0 {
		m.member = known.Members[i]
	} else if j.pick(p) == nil && j.holder != nil {
		return joining{}, false
	}
	j.nodeName, j.kubeletLog = name, "on the machine, journalctl -u '*kubelet*' -n 30"
	return m, true
}

func (m joining) steps() []step {
	return []step{
		{"name allowed", m.allowed}, {"claimed", m.claimed}, {"not revoked", m.alive}, {"addresses granted", m.granted},
		{"tokens in date", m.inDate}, {"Node registered", m.registered}, {"Node ready", m.ready},
	}
}

func (m joining) leader() string { return m.u.Env.Application() + "/leader" }

func (m joining) allowed() error {
	if slices.Contains(m.ledger.Joining.BarredNodes(), m.nodeName) {
		return failure("it was revoked without reissue", "juju run %s rotate-tokens node=%s", m.leader(), m.nodeName)
	}
	return nil
}

func (m joining) claimed() error {
	if m.member.ID != "" {
		return nil
	}
	if m.noCopy != nil {
		return failure("this unit's daemon has told of no joined nodes: %v", "juju run %s diagnose", m.noCopy, m.u.Env.Unit)
	}
	for r := range m.ledger.Records() {
		if r.Role == identity.Join && r.StateAt(m.u.Now()) != identity.Expired {
			return failure("no unit asks for that name, and no machine has claimed it", "check the name. Then, "+readJoinLog)
		}
	}
	return failure("no machine has claimed that name, and no join token works", "juju run %s create-join-token pool=<pool>", m.leader())
}

func (m joining) alive() error {
	if m.ledger.JoinPolicy().Ends(m.member) {
		return failure("its tokens were revoked, or its claim is from restored etcd data", "the machine joins again by itself if its join token still works. "+
			"If not, run muster join there with a new one")
	}
	return nil
}

func (m joining) granted() error {
	if !m.member.Accepted() {
		return failure("its claim has yet to be compared with the others", "wait a minute. Then, "+readJoinLog)
	}
	return nil
}

func (m joining) inDate() error {
	for r := range m.ledger.MemberRecords([]claim.Member{m.member}, m.u.Now()) {
		if state := r.StateAt(m.u.Now()); r.State == identity.Active && state != identity.Active {
			return failure("its tokens have been %s since %s", "on the machine, run muster renew, and see why its timer did not", state, r.Due.Format(time.RFC3339))
		}
	}
	return nil
}

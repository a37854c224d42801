package registrar

import (
	"slices"

	"github.com/muster-charm/muster/lib/claim"
)

// conflict returns why m cannot have what it asks for, beside the Nodes, the
// members, and rivals if they were all granted what they ask for.
func (b *book) conflict(m *claim.Member, rivals []*claim.Member, v view) error {
	if !m.Accepted() {
		if err := b.checkName(m, v); err != nil {
			return err
		}
		if err := b.checkRoom(m, rivals, v); err != nil {
			return err
		}
	}
	return b.checkAddresses(m.Node, m.Asked, rivals, v)
}

func (b *book) checkName(m *claim.Member, v view) error {
	n := b.nodes[m.Node]
	switch unit := v.Units[m.Node]; {
	case unit != "":
		return claim.Refuse(claim.NameTaken, "unit %s holds the name %s: join under another name", unit, m.Node)
	case n == nil:
	case n.pool == "":
		return claim.Refuse(claim.NameTaken, "there is a Node %s outside the pool: join under another name, or delete that Node", m.Node)
	case n.pool != m.Pool:
		return claim.Refuse(claim.OtherPool, "Node %s is in pool %s, and the join token is for %s: join under another name, or delete that Node", m.Node, n.pool, m.Pool)
	// A machine that has lost its claim comes back at the address that it had.
	case n.isReady() && shared(m.Asked, "", n.addresses) == "":
		return claim.Refuse(claim.NameTaken, "Node %s is Ready at another address: join under another name, or delete that Node", m.Node)
	}
	return nil
}

func (b *book) checkRoom(m *claim.Member, rivals []*claim.Member, v view) error {
	limit := v.JoinTokens[m.JoinToken].MaxNodes
	inAll, inPool := 0, 0
	count := func(other *claim.Member) {
		if inAll++; limit > 0 && other.Pool == m.Pool && other.Node != m.Node && !v.ends(other) {
			inPool++
		}
	}
	for _, other := range b.members {
		count(other)
	}
	for _, rival := range rivals {
		if !rival.Accepted() {
			count(rival)
		}
	}
	switch {
	case limit > 0 && inPool >= limit:
		return claim.Refuse(claim.PoolFull, "pool %s has reached the join token's max-nodes of %d: delete a Node, or use a join token that allows more", m.Pool, limit)
	case inAll >= claim.MaxMembers:
		return claim.Refuse(claim.PoolFull, "the cluster has reached its limit of %d joined nodes: delete a Node", claim.MaxMembers)
	}
	return nil
}

// checkAddresses counts a node's name among its addresses, as its certificate does.
func (b *book) checkAddresses(name string, addresses []string, rivals []*claim.Member, v view) error {
	wanted := append(slices.Clone(addresses), name)
	taken := func(address, holder string) error {
		return claim.Refuse(claim.AddressTaken, "node %s has the address %s: give an address of this machine's own, or delete that Node", holder, address)
	}
	for _, address := range addresses {
		if v.Units[address] != "" {
			return taken(address, address)
		}
	}
	for other, n := range b.nodes {
		if address := shared(wanted, other, n.addresses); address != "" && other != name && !n.isGone(v.now) {
			return taken(address, other)
		}
	}
	for other, m := range b.members {
		if address := shared(wanted, other, m.Addresses); address != "" && other != name && !b.nodes[other].isGone(v.now) && !v.ends(m) {
			return taken(address, other)
		}
	}
	for _, rival := range rivals {
		if address := shared(wanted, rival.Node, rival.Asked); address != "" {
			return taken(address, rival.Node)
		}
	}
	return nil
}

// checkFresh keeps a machine from taking the id of another token, by which the
// audit log and the records of use go, and from bringing an ended token back.
func (b *book) checkFresh(tokens claim.Digests, v view) error {
	is := func(id string) bool { return id == tokens.Kubelet.ID || id == tokens.Proxy.ID }
	used := false
	for _, d := range []claim.Digest{tokens.Kubelet, tokens.Proxy} {
		used = used || b.tokens[d.Hash] != nil || v.taken(d.ID) || v.revoked(d.ID)
	}
	for _, m := range b.members {
		used = used || is(m.ID) || slices.ContainsFunc(m.Pairs, func(p claim.Pair) bool { return is(p.Kubelet.ID) || is(p.Proxy.ID) })
	}
	for _, d := range b.departed {
		used = used || slices.ContainsFunc(d.Tokens, is)
	}
	if used {
		return claim.Refuse(claim.Spent, "these tokens have been used before: mint new ones")
	}
	return nil
}

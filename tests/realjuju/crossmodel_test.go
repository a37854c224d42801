//go:build realjuju

package realjuju

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func crossModel(t *testing.T, c cluster) {
	far, fresh := newModel(t, c.dir, "far")
	far.watchLog()
	if fresh {
		machine := far.addMachine()
		for _, application := range []string{"consumer", "offerer"} {
			far.juju("deploy", "./worker.charm", application, "--to", machine)
		}
	}
	far.settle("consumer", "offerer")
	t.Run("TheWorkerConsumes", func(t *testing.T) {
		across(c.in(t), far.in(t), "consumer", side{c.model.in(t), controlPlane}, side{far.in(t), "consumer"})
	})
	t.Run("TheWorkerOffers", func(t *testing.T) {
		across(c.in(t), far.in(t), "offerer", side{far.in(t), "offerer"}, side{c.model.in(t), controlPlane})
	})
	c.settle()
}

// side is one end of a relation between models.
type side struct {
	model
	application string
}

type connection struct {
	Relation int `json:"relation-id"`
}

func (s side) connections() []connection {
	var offers map[string]struct{ Connections []connection }
	s.read(&offers, "offers")
	return offers[s.application].Connections
}

// across takes a worker in another model through a join, a rotation, a
// suspension and the relation's end.
func across(c cluster, far model, worker string, offering, consuming side) {
	t, unit, bystander := c.t, worker+"/0", c.heldBy(workers+"/0")
	offer, before := offering.name+"."+offering.application, far.heldBy(unit)
	offering.juju("offer", offer+":kube-control")
	consuming.juju("consume", offer)
	consuming.juju("integrate", consuming.application+":kube-control", offering.application)

	joined := far.awaitTokens(unit, before)
	who, err := c.whoIs(c.servers()[0], joined.Kubelet)
	require.NoError(t, err)
	assert.Equal(t, "system:node:"+worker+"-0", who.Username)
	t.Logf("the control plane knows %s as %s", unit, who.UID)
	rotated := c.rotate(far, unit, who.UID)

	connections := offering.connections()
	require.Len(t, connections, 1)
	id := strconv.Itoa(connections[0].Relation)
	offering.juju("suspend-relation", id)
	c.awaitRefused(rotated.tokens()...)
	far.settle("consumer", "offerer")
	offering.juju("resume-relation", id)
	resumed := far.awaitTokens(unit, rotated)
	c.requireAccepted(resumed.tokens()...)
	require.NoError(t, c.refused(rotated.tokens()...))

	consuming.juju("remove-saas", offering.application)
	c.awaitRefused(resumed.tokens()...)
	c.requireAccepted(bystander.tokens()...)
}

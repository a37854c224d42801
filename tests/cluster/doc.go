// Package cluster puts Muster's units into a Juju stand-in, each on a machine
// of its own, beside stand-ins for the charms that it is related to.
//
// A scenario is named for a promise. It changes the model, lets the hooks run,
// and looks at what a worker or an operator would see:
//
//	func TestARemovedWorkerIsRefused(t *testing.T) {
//		t.Parallel()
//		c := cluster.Start(t, cluster.Options{Mode: cluster.Bare, Units: 3})
//		metal := c.AddPool("metal", 2)
//		c.Settle()
//		staying, leaving := metal.Worker(0), metal.Worker(1)
//		require.True(t, c.Accepts(leaving.Kubelet))
//
//		leaving.Remove()
//		c.Settle()
//		assert.True(t, c.Refuses(leaving.Kubelet))
//		assert.True(t, c.Accepts(staying.Kubelet))
//
//		listed := c.MustRun("list-identities", juju.Params{"application": "metal"})
//		assert.Equal(t, "3", listed["count"])
//		assert.Empty(t, cluster.Changes(c.UpdateStatus()...))
//	}
//
// A Cluster is a juju.Model, and a ControlPlane and a charms.Worker are each a
// juju.Unit, so elections, pauses and killed hooks are methods on them. No hook
// runs until Settle or Step. Choose the cheapest Mode that shows the promise.
//
// A test package that uses this one calls Main from its TestMain.
package cluster

package scenario_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
)

// A hook skips the search for edits in a token file that is as it last wrote
// it. One that it wrote with a row still to be adopted must not count.
func TestAnAddedRowOutlivesAHookThatServedItButDidNotCommit(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{}, 1)
	r.MustRun("rotate-tokens", juju.Params{"all": true})
	appendRows(r.CP(0), annRow)
	r.CP(0).FailCommit()
	require.Error(t, r.CP(0).Step().Err)
	r.Settle()
	r.requireAccepted(annToken)
}

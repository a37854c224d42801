package bench_test

import (
	"bufio"
	"crypto/rand"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/audit"
	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/listing"
	"github.com/muster-charm/muster/lib/state"
	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
)

var formats = []string{"table", "json", "yaml", "csv"}

// fillTrail logs rotations on the leader until its trail has so many bytes, or
// is full. It returns a token that the trail knows the whole life of.
func fillTrail(t testing.TB, c *cluster.Cluster, size int64) (tokenID string) {
	const workers = 500
	leader := c.Leader()
	trail := audit.At(leader.Host.Path(host.AuditFile))
	own := state.Named[identity.Memory]("ledger.json").Get(leader.Host)
	held := make([][]identity.Mention, workers)
	for generation, written := own.Generation, int64(0); written < size; {
		news := audit.News{Generation: generation, Lineage: own.Lineage}
		for i := range workers {
			unit := fmt.Sprint("kubernetes-worker/", i)
			add := func(action identity.Action, reason string) {
				news.Events = append(news.Events, identity.Event{
					Time: c.Now().UTC().Truncate(time.Second), Generation: generation, Action: action, Holder: unit, Reason: reason, Tokens: held[i],
				})
			}
			add(identity.Retired, "its successor is in use")
			held[i] = []identity.Mention{
				{Role: identity.Kubelet, User: fmt.Sprint("system:node:worker-", i), Groups: []string{"system:nodes", "muster:nodes:kubernetes-worker"}},
				{Role: identity.Proxy, User: "system:kube-proxy", Groups: []string{"muster:proxies"}},
				{Role: identity.Client, User: "muster:" + unit, Groups: []string{"muster:clients:kubernetes-worker"}},
			}
			for j := range held[i] {
				id, err := token.NewID(rand.Reader)
				require.NoError(t, err)
				held[i][j].ID = id
			}
			add(identity.Issued, "half of its pool's token-ttl has passed")
			add(identity.Published, "every control-plane unit accepts it")
		}
		if retired := news.Events[0].Tokens; len(retired) > 0 {
			tokenID = retired[0].ID
		}
		_, err := trail.Append(news)
		require.NoError(t, err)

		written = 0
		for _, file := range leader.Host.Glob(host.AuditFile + "*") {
			info, err := os.Stat(leader.Host.Path(file))
			require.NoError(t, err)
			written += info.Size()
		}
		// Files are rotated a little short of their size.
		if info, err := os.Stat(trail.Path); err == nil && info.Size() > trail.MaxBytes*9/10 && leader.Host.Exists(host.AuditFile+".9") {
			break
		}
	}
	return tokenID
}

// listEvents runs the action, and checks that its answer is whole.
func listEvents(t testing.TB, c *cluster.Cluster, params juju.Params) (action *juju.Record, count int) {
	action = c.Leader().Run("list-events", params)
	require.Empty(t, action.Failure)
	require.Equal(t, "intact", action.Results["integrity"], action.Results["warning"])
	count, err := strconv.Atoi(action.Results["count"])
	require.NoError(t, err)
	return action, count
}

func countLines(t testing.TB, path string) (count int) {
	file, err := os.Open(path)
	require.NoError(t, err)
	defer file.Close()
	for lines := bufio.NewScanner(file); lines.Scan(); {
		count++
	}
	return count
}

func TestALongTrailIsCutShortAndWholeInAFile(t *testing.T) {
	c := cluster.Start(t, cluster.Options{Unwatched: true})
	id := fillTrail(t, c, 8<<20)
	_, count := listEvents(t, c, juju.Params{"token-id": id})
	require.Equal(t, 3, count)
	for format, extraLines := range map[string]int{"table": 1, "json": 2, "csv": 1} {
		action, count := listEvents(t, c, juju.Params{"format": format})
		require.Equal(t, countLines(t, c.Leader().Host.Path(host.AuditFile)), count)
		require.Greater(t, count, listing.MeasuredRows, "some lines are not held in memory")
		require.Equal(t, "true", action.Results["truncated"])
		require.InDelta(t, 99_500, len(action.Results["events"]), 500)
		require.Equal(t, count+extraLines, countLines(t, action.Results["file"]), format)
	}

	t.Run("a file that cannot be written leaves the count and the check whole", func(t *testing.T) {
		cp := c.Leader()
		cp.FillDisk()
		action := cp.Run("list-events", juju.Params{"format": "csv"})
		require.Contains(t, action.Failure, "no space left")
		require.Equal(t, strconv.Itoa(countLines(t, cp.Host.Path(host.AuditFile))), action.Results["count"])
		require.Equal(t, "intact", action.Results["integrity"])
	})
}

func TestANewUnitWaitsWhileALongTrailComesInPieces(t *testing.T) {
	c := cluster.Start(t, cluster.Options{Mode: cluster.Full, Unwatched: true})
	id := fillTrail(t, c, 9<<20)
	_, before := listEvents(t, c, juju.Params{"holder": "kubernetes-worker"})
	donor, heir := c.Leader(), c.AddControlPlane()
	pieces, waited := 0, false
	c.AfterHook(func(hook *juju.Record) {
		pieces += strings.Count(fmt.Sprint(hook.Logs), "copied older lines")
		waited = waited || strings.Contains(heir.Status.Message, "copying the audit trail from "+donor.Name)
	})
	c.Settle()
	require.Equal(t, 3, pieces)
	require.True(t, waited)
	require.NotContains(t, heir.Status.Message, "audit trail")

	donor.Remove()
	c.Settle()
	_, after := listEvents(t, c, juju.Params{"holder": "kubernetes-worker"})
	require.Equal(t, before, after)
	_, count := listEvents(t, c, juju.Params{"token-id": id})
	require.Equal(t, 3, count)
}

// BenchmarkTrail measures the packed charm's answers from a full trail, by the clock.
func BenchmarkTrail(b *testing.B) {
	s := samples{}
	for b.Loop() {
		c := cluster.Start(b, cluster.Options{Mode: cluster.Packed, Unwatched: true})
		id := fillTrail(b, c, 200<<20)
		resident := 0
		seconds := func(run func() *juju.Record) float64 {
			began := time.Now()
			action := run()
			took, cost := time.Since(began), c.Leader().Costs[action]
			require.Positive(b, cost.Resident)
			b.Logf("%s: %v, %v of CPU, %d MB", action, took, cost.CPU, cost.Resident/1e6)
			resident = max(resident, cost.Resident)
			return took.Seconds()
		}
		timed := func(params juju.Params) float64 {
			return seconds(func() *juju.Record {
				action, count := listEvents(b, c, params)
				require.Positive(b, count)
				return action
			})
		}
		slowest := 0.0
		for _, format := range formats {
			slowest = max(slowest, timed(juju.Params{"format": format}))
		}
		s.add("events-s", slowest)
		s.add("one-token-s", timed(juju.Params{"token-id": id}))
		s.add("events-resident-MB", float64(resident)/1e6)
		s.add("holders-s", seconds(func() *juju.Record {
			action := c.Leader().Run("list-identities", juju.Params{"at": "now"})
			require.Empty(b, action.Failure)
			return action
		}))
	}
	s.report(b)
}

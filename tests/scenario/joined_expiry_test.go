package scenario_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/muster-charm/muster/tests/cluster"
	"github.com/muster-charm/muster/tests/juju"
)

func TestAStricterExpiryLeavesJoinedNodesTimeToRenew(t *testing.T) {
	t.Parallel()
	type config = map[string]string
	for name, steps := range map[string][]config{
		"hard":           {{"token-ttl": "7d"}, {"token-expiry": "hard"}},
		"a shorter TTL":  {{"token-ttl": "15d", "token-expiry": "hard"}, {"token-ttl": "7d"}},
		"twice in a row": {{"token-ttl": "15d", "token-expiry": "hard"}, {"token-ttl": "7d"}, {"token-ttl": "6d"}},
		"a pool's rule":  {{}, {"pools": "[{match: web, token-ttl: 7d, token-expiry: hard}]"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, cluster.Options{Mode: cluster.Full, Config: steps[0]}, 0)
			cp, tok := r.Leader(), r.invite(juju.Params{"pool": "web"})
			old, older := r.member("web", "old", tok), r.member("web", "older", tok)
			old.Pairs[0].Issued, older.Pairs[0].Issued = r.Now().Add(-10*day), r.Now().Add(-20*day)
			r.daemonsSee(old, older)
			expired := r.ends(cp, older)
			cp.Host.BeforeStep = func(string, string) error {
				assert.False(t, r.ends(cp, old), "while a hook writes")
				return nil
			}
			for _, step := range steps[1:] {
				r.Advance(10 * time.Minute)
				r.App.SetConfig(step)
				r.Settle()
			}
			cp.Host.BeforeStep = nil
			end := r.list(cp, juju.Params{"node": "old"})[0].Expires
			assert.Equal(t, expired, r.ends(cp, older), "what had expired does not come back")

			r.Advance(29 * time.Minute)
			assert.False(t, r.ends(cp, old))
			r.Advance(time.Minute)
			assert.True(t, r.ends(cp, old))
			assert.Equal(t, r.Now().Format(time.RFC3339), end)
			assert.Contains(t, r.MustRun("diagnose", nil)["report"], "web/old")
		})
	}
}

func TestAPoolThatARuleSparesIsNeverHeldToTheNewOptions(t *testing.T) {
	t.Parallel()
	r := newRig(t, cluster.Options{Mode: cluster.Full, Config: map[string]string{"token-ttl": "30d"}}, 0)
	cp, old := r.Leader(), r.member("web", "old", r.invite(juju.Params{"pool": "web"}))
	old.Pairs[0].Issued = r.Now().Add(-10 * day)
	r.daemonsSee(old)
	cp.Host.BeforeStep = func(string, string) error {
		assert.False(t, r.ends(cp, old), "while a hook writes")
		return nil
	}
	r.App.SetConfig(map[string]string{"token-ttl": "1d", "token-expiry": "hard", "pools": "[{match: web, token-ttl: 30d, token-expiry: soft}]"})
	r.Settle()
	assert.True(t, r.joinPolicy(cp).Hard)
	r.Advance(time.Hour)
	assert.False(t, r.ends(cp, old))
}

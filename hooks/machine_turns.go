package hooks

import (
	"cmp"
	"strings"

	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/rollout"
	"github.com/muster-charm/muster/lib/token"
)

// restartTurn is this unit's part in a rolling restart.
type restartTurn struct {
	unit    string
	peers   hooktool.RelationID
	request rollout.Request
	grant   rollout.Grant
}

// readTurn must come before grantRestart in a hook. It then sees only a grant
// that an earlier hook committed, which no crash can hand to another unit.
func readTurn(u *reactive.Unit) (*restartTurn, error) {
	peers, err := peerRelation.Of(u)
	if err != nil {
		return nil, err
	}
	own, err := u.Juju.UnitBag(peers, u.Env.Unit)
	if err != nil {
		return nil, err
	}
	shared, err := sharedBag.Of(u)
	return &restartTurn{
		unit:    u.Env.Unit,
		peers:   peers,
		request: rollout.ParseRequest(own[rollout.Key]),
		grant:   rollout.ParseGrant(shared[rollout.Key]),
	}, err
}

func (t *restartTurn) granted() bool { return t.grant.Allows(t.unit, t.request) }

func (t *restartTurn) failed() bool { return t.request.Failure != "" }

// await asks for a turn, and returns the status that says what it waits for.
func (t *restartTurn) await(u *reactive.Unit) error {
	if err := t.ask(u, ""); err != nil {
		return err
	}
	bags, err := controlPlaneBags.Of(u)
	if err != nil {
		return err
	}
	if t.grant.Unit == "" || t.grant.Unit == t.unit {
		return reactive.Waiting("waiting for a turn to restart the API server")
	}
	if failure := rollout.ParseRequest(bags[t.grant.Unit][rollout.Key]).Failure; failure != "" {
		return reactive.Waiting("keeping the API server as it is, since the restart on %s failed: %s", t.grant.Unit, failure)
	}
	return reactive.Waiting("waiting for %s to restart its API server first", t.grant.Unit)
}

// stall holds up the roll for a change that cannot be made, and returns the
// cause. Only the first cause is published: each write wakes the peers, and one
// that differed at every try would keep them waking each other.
func (t *restartTurn) stall(u *reactive.Unit, cause error) error {
	if t.failed() {
		return cause
	}
	return cmp.Or(t.ask(u, cause.Error()), cause)
}

// failure returns the status of a unit whose server, this systemd unit, is not back.
func (t *restartTurn) failure(unit string) error {
	return reactive.Blocked("cannot bring up the API server: %s: see journalctl -u %s", t.request.Failure, unit)
}

// ask publishes a request. One with a failure holds up every other.
func (t *restartTurn) ask(u *reactive.Unit, failure string) (err error) {
	request := rollout.Request{ID: t.request.ID, Failure: strings.Join(strings.Fields(failure), " ")}
	if request.ID == "" {
		if request.ID, err = token.NewID(u.Rand); err != nil {
			return err
		}
	}
	return t.publish(u, request)
}

// finish withdraws the request, which passes the turn on.
func (t *restartTurn) finish(u *reactive.Unit) error { return t.publish(u, rollout.Request{}) }

func (t *restartTurn) publish(u *reactive.Unit, request rollout.Request) error {
	t.request = request
	_, err := u.Juju.UpdateUnitBag(t.peers, hooktool.Bag{rollout.Key: request.String()})
	return err
}

// grantRestart reads peers that it has yet to join too, so a new leader does
// not take a turn away from a unit that is restarting.
var grantRestart = reactive.Handler{
	Name: "grant-restart",
	When: []reactive.Condition{isLeader, notDying, peerRelation.Known, controlPlaneBags.Known},
	Run: func(u *reactive.Unit) error {
		turn, err := readTurn(u)
		if err != nil {
			return err
		}
		bags, _ := controlPlaneBags.Of(u)
		requests := map[string]rollout.Request{u.Env.Unit: turn.request}
		for unit, bag := range bags {
			requests[unit] = rollout.ParseRequest(bag[rollout.Key])
		}
		next := rollout.Next(turn.grant, requests)
		_, err = u.Juju.UpdateAppBag(turn.peers, hooktool.Bag{rollout.Key: next.String()})
		return err
	},
}

package machine

import (
	"cmp"
	"strings"

	"github.com/muster-charm/muster/hooks/internal/ledger"
	"github.com/muster-charm/muster/hooks/internal/model"
	"github.com/muster-charm/muster/lib/hooktool"
	"github.com/muster-charm/muster/lib/reactive"
	"github.com/muster-charm/muster/lib/rollout"
	"github.com/muster-charm/muster/lib/service"
	"github.com/muster-charm/muster/lib/token"
)

// restartTurn is this unit's part in a rolling restart.
type restartTurn struct {
	unit    string
	peers   hooktool.RelationID
	request rollout.Request
	// current is the turn that an earlier hook committed, which no crash can hand to another unit.
	current rollout.Turn
	// wanted says that a service has asked in this hook, and served that the API server needs the turn no more.
	wanted, served bool
}

// ownTurn is shared by the handlers of all the services.
var ownTurn = reactive.Fact(func(u *reactive.Unit) (*restartTurn, error) {
	return reactive.Gather(u, func(g *reactive.Gathering) *restartTurn {
		return &restartTurn{
			unit:    u.Env.Unit,
			peers:   reactive.Get(g, model.PeerRelation),
			request: rollout.ParseRequest(reactive.Get(g, model.OwnPeerBag)[rollout.Key]),
			current: rollout.ParseTurn(reactive.Get(g, model.SharedBag)[rollout.Key]),
		}
	})
})

func (t *restartTurn) given() bool { return t.current.Allows(t.unit, t.request) }

func (t *restartTurn) failed() bool { return t.request.Failure != "" }

// await asks for a turn, and returns the status that says what it waits for.
func (t *restartTurn) await(u *reactive.Unit, name service.Name) error {
	if err := t.ask(u, t.standingFailure()); err != nil {
		return err
	}
	bags, err := ledger.Peers(u)
	if err != nil {
		return err
	}
	if t.current.Unit == "" || t.current.Unit == t.unit {
		return reactive.Waiting("waiting for a turn to restart %s", title(name))
	}
	if failure := rollout.ParseRequest(bags[t.current.Unit][rollout.Key]).Failure; failure != "" {
		return reactive.Waiting("keeping %s as it is, since the restart on %s failed: %s", title(name), t.current.Unit, failure)
	}
	return reactive.Waiting("waiting for %s to restart its services first", t.current.Unit)
}

// standingFailure returns the request's failure, unless this hook has ended it.
func (t *restartTurn) standingFailure() string {
	if t.served {
		return ""
	}
	return t.request.Failure
}

// stall holds up the roll for a change that cannot be made, and returns the
// cause. Only the first cause is published: each write wakes the peers, and one
// that differed at every try would keep them waking each other.
func (t *restartTurn) stall(u *reactive.Unit, cause error) error {
	if t.wanted = true; t.failed() {
		return cause
	}
	return cmp.Or(t.ask(u, cause.Error()), cause)
}

// ask publishes a request. One with a failure holds up every other.
func (t *restartTurn) ask(u *reactive.Unit, failure string) (err error) {
	t.wanted = true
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

// passTurn withdraws a request that no service needs any more. One that the API
// server's handler did not get to stands while that server is not ready.
func passTurn(u *reactive.Unit, t *restartTurn) error {
	if t.request.ID != "" && !t.wanted && (t.served || !t.failed() && apiServerReady(u) == nil) {
		return t.finish(u)
	}
	return nil
}

// giveTurn reads peers that it has yet to join too, so a new leader does not
// take a turn away from a unit that is restarting.
func giveTurn(u *reactive.Unit, own *restartTurn, peers model.Bags) error {
	requests := map[string]rollout.Request{u.Env.Unit: own.request}
	for unit, bag := range peers {
		requests[unit] = rollout.ParseRequest(bag[rollout.Key])
	}
	known, err := gatherFindings(u, peers)
	if err != nil {
		return err
	}
	_, err = u.Juju.UpdateAppBag(own.peers, hooktool.Bag{rollout.Key: rollout.Next(own.current, requests).String(), findingsKey: known.encode()})
	return err
}

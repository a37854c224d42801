package hooktool

import (
	"path"
	"strconv"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/proxy"
)

// RelationID names one relation on one of the charm's endpoints.
type RelationID struct {
	Endpoint string
	N        int
}

// ParseRelationID reads what String wrote.
func ParseRelationID(text string) (RelationID, error) {
	endpoint, number, _ := strings.Cut(text, ":")
	n, err := strconv.Atoi(number)
	if err != nil || endpoint == "" || n < 0 {
		return RelationID{}, errors.Errorf("cannot read relation id %q: want endpoint:number", text)
	}
	return RelationID{Endpoint: endpoint, N: n}, nil
}

// String returns the id as Juju writes it, such as "kube-control:7".
func (id RelationID) String() string { return id.Endpoint + ":" + strconv.Itoa(id.N) }

// Env is what Juju tells a hook or action through its environment.
type Env struct {
	Unit, CharmDir, ModelName, ModelUUID string
	// Zone is the machine's availability zone, if its cloud has zones.
	Zone  string
	Proxy proxy.Settings

	// Hook is the hook's name, and empty in an action.
	Hook string
	// Queued is true when Juju ran the hook in its turn, and false under
	// juju exec, which jumps the queue.
	Queued bool
	// Action is the action's name, and ActionID the id of this run of it, as
	// `juju show-task` takes it. Both are empty in a hook.
	Action, ActionID string

	// Relation is zero outside a relation hook.
	Relation RelationID
	// RemoteUnit is empty in created, broken and a change of the application
	// databag. RemoteApp may be empty in broken.
	RemoteUnit, RemoteApp string
	// DepartingUnit is set in departed alone, and may be this unit.
	DepartingUnit string

	SecretID, SecretLabel string
	SecretRevision        int
}

// ReadEnv reads the environment of a hook or action. Under juju exec there is
// no dispatch path, so the hook is named by argv0, a link in hooks/.
func ReadEnv(getenv func(string) string, argv0 string) (Env, error) {
	env := Env{
		Unit:          getenv("JUJU_UNIT_NAME"),
		CharmDir:      getenv("JUJU_CHARM_DIR"),
		ModelName:     getenv("JUJU_MODEL_NAME"),
		ModelUUID:     getenv("JUJU_MODEL_UUID"),
		Zone:          getenv("JUJU_AVAILABILITY_ZONE"),
		Proxy:         proxy.FromEnv(getenv),
		Queued:        getenv("JUJU_HOOK_NAME") != "",
		RemoteUnit:    getenv("JUJU_REMOTE_UNIT"),
		RemoteApp:     getenv("JUJU_REMOTE_APP"),
		DepartingUnit: getenv("JUJU_DEPARTING_UNIT"),
		SecretID:      getenv("JUJU_SECRET_ID"),
		SecretLabel:   getenv("JUJU_SECRET_LABEL"),
	}
	if !strings.Contains(env.Unit, "/") {
		return Env{}, errors.New("cannot run outside Juju: JUJU_UNIT_NAME does not name a unit")
	}

	target := getenv("JUJU_DISPATCH_PATH")
	if target == "" {
		target = argv0
	}
	switch path.Base(path.Dir(target)) {
	case "hooks":
		env.Hook = path.Base(target)
	case "actions":
		env.Action, env.ActionID = path.Base(target), getenv("JUJU_ACTION_UUID")
	default:
		return Env{}, errors.Errorf("cannot tell which hook %q is: run hooks/NAME, or set JUJU_DISPATCH_PATH", target)
	}

	var err error
	if id := getenv("JUJU_RELATION_ID"); id != "" {
		if env.Relation, err = ParseRelationID(id); err != nil {
			return Env{}, err
		}
	}
	if revision := getenv("JUJU_SECRET_REVISION"); revision != "" {
		if env.SecretRevision, err = strconv.Atoi(revision); err != nil {
			return Env{}, errors.Annotate(err, "cannot read JUJU_SECRET_REVISION")
		}
	}
	return env, nil
}

// Application returns the name of the unit's application.
func (e Env) Application() string {
	application, _, _ := strings.Cut(e.Unit, "/")
	return application
}

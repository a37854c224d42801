package clients

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/muster-charm/muster/lib/identity"
	"github.com/muster-charm/muster/lib/pools"
	"github.com/muster-charm/muster/lib/quickjson"
	"github.com/muster-charm/muster/lib/sets"
)

const (
	// CureAnnotation is the audit annotation in which admission gives a setting
	// of a pools rule that would allow a write.
	CureAnnotation = "cure"
	// LastResort is the setting that allows everything.
	LastResort = "client-role: " + pools.AdminRole
	// NameCure, with a name after it, is the setting for a pool in another model.
	NameCure = "name: "

	// maxEvent holds a request and an answer of the largest size that the API server takes.
	maxEvent = 8 << 20
	// maxRefusals is how many are kept for one application.
	maxRefusals = 32
)

// Refusal is a request of a client token that the API server has refused.
type Refusal struct {
	Application, Verb string
	Target
	cure string
}

// Refusals returns those since a time that no later request has made good,
// oldest first. It reads the API server's audit log, since only that shows what
// RBAC refuses as well as what admission does.
func Refusals(log io.ReadSeeker, since time.Time) ([]Refusal, error) {
	if err := seekBefore(log, since); err != nil {
		return nil, err
	}
	open := map[string][]Refusal{}
	lines := bufio.NewScanner(log)
	lines.Buffer(make([]byte, 64<<10), maxEvent)
	for lines.Scan() {
		// Nearly all of the log is spared the decoder.
		if !bytes.Contains(lines.Bytes(), []byte(identity.ClientGroupPrefix)) {
			continue
		}
		var e event
		if quickjson.Unmarshal(lines.Bytes(), &e) != nil || e.StageTimestamp.Before(since) {
			continue
		}
		r, code := e.request(), e.ResponseStatus.Code
		if r.Application == "" || code == 0 || !r.matters() {
			continue
		}
		kept := slices.DeleteFunc(open[r.Application], func(earlier Refusal) bool { return earlier.Verb == r.Verb && earlier.names(r.Target) })
		if code == http.StatusForbidden && len(kept) < maxRefusals {
			kept = append(kept, r)
		}
		open[r.Application] = kept
	}
	var all []Refusal
	for _, application := range sets.Sorted(open) {
		all = append(all, open[application]...)
	}
	return all, lines.Err()
}

var eventTime = regexp.MustCompile(`"stageTimestamp":"([^"]+)"`)

// seekBefore steps back from the end of the log until it finds an event older than since.
func seekBefore(log io.ReadSeeker, since time.Time) error {
	size, err := log.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	sample := make([]byte, 32<<10)
	for back := int64(len(sample)); back < size; back *= 2 {
		if _, err := log.Seek(-back, io.SeekEnd); err != nil {
			return err
		}
		if _, err := io.ReadFull(log, sample); err != nil {
			return err
		}
		var at time.Time
		if found := eventTime.FindSubmatch(sample); found != nil && at.UnmarshalText(found[1]) == nil && at.Before(since) {
			size = back
		}
	}
	_, err = log.Seek(-size, io.SeekEnd)
	return err
}

// event is a line of the audit log.
type event struct {
	Verb           string
	StageTimestamp time.Time
	User           struct{ Groups []string }
	ObjectRef      Target
	ResponseStatus struct{ Code int }
	Annotations    map[string]string
}

func (e event) request() Refusal {
	r := Refusal{Verb: e.Verb, Target: e.ObjectRef.tidy()}
	for _, group := range e.User.Groups {
		if application, ok := strings.CutPrefix(group, identity.ClientGroupPrefix); ok {
			r.Application = application
		}
	}
	for key, value := range e.Annotations {
		if strings.HasSuffix(key, ".muster.juju.is/"+CureAnnotation) {
			r.cure = value
		}
	}
	return r
}

// matters leaves out reads, but for the one with which a worker starts to apply its ingress.
func (r Refusal) matters() bool {
	if r.Verb == "get" {
		return r.Resource == "namespaces" && strings.HasPrefix(r.Name, ingressNamespacePrefix)
	}
	return r.Resource != "" && r.Verb != "list" && r.Verb != "watch"
}

// names allows for RBAC, which refuses a create before the object's name is known.
func (r Refusal) names(t Target) bool {
	return r.Target == t || r.Name == "" && r.Resource == t.Resource && r.Namespace == t.Namespace
}

// Advice tells the operator of the first of the pool's refusals that its rights
// still do not allow, and of the rule that would. It is "" if there is none.
// It never advises a name that is taken, which would hand over that pool's ingress.
func (r Rights) Advice(refusals []Refusal, taken []string) string {
	for _, refused := range refusals {
		if refused.Application != r.Application {
			continue
		}
		if cure := r.cure(refused); cure != "" {
			// The worker chooses the words of its request.
			request := unusual.ReplaceAllString(fmt.Sprintf("%.20s %.150s", refused.Verb, refused.Target), "?")
			if name, ok := strings.CutPrefix(cure, NameCure); ok && name != r.Name && slices.Contains(taken, name) {
				return fmt.Sprintf("pool %s was refused %s: %s is another application's name here; deploy it under one of its own", r.Application, request, name)
			}
			return fmt.Sprintf("pool %s was refused %s: pools rule {match: %[1]s, %[3]s} would allow it", r.Application, request, cure)
		}
	}
	return ""
}

var unusual = regexp.MustCompile(`[^-\w ./:]`)

// cure returns the setting of a pools rule that would allow what was refused,
// or "" if it needs none.
func (r Rights) cure(refused Refusal) string {
	is := func(o stockObject) bool { return refused.names(o.Target) }
	ownIngress := slices.ContainsFunc(ingressObjects(r.Name), is)
	name := strings.TrimPrefix(refused.Name, ingressNamespacePrefix)
	switch {
	case r.Role == pools.AdminRole:
		return ""
	case refused.cure != "":
		return refused.cure
	case !r.Tailored() && (ownIngress || slices.ContainsFunc(calicoObjects, is)):
		return "client-role: " + pools.AutoRole
	case ownIngress && !r.Ingress:
		return "ingress: true"
	case ownIngress && (refused.Verb == "get" || refused.Verb == "create"):
		return "" // The rules have changed since.
	case r.Name == "" && refused.Verb == "get" && pools.CheckName(name) == nil:
		return NameCure + name
	}
	return LastResort
}

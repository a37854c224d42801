package claim

import (
	"fmt"
	"regexp"
)

// Cause is why a daemon refuses, as the metrics name it.
type Cause string

// The causes of a refusal.
const (
	Malformed    Cause = "malformed"
	NameTaken    Cause = "name_taken"
	AddressTaken Cause = "address_taken"
	OtherPool    Cause = "other_pool"
	PoolFull     Cause = "max_nodes"
	NamePattern  Cause = "name_pattern"
	Barred       Cause = "barred"
	// Spent says that the tokens in the spec cannot be used: the machine mints others.
	Spent Cause = "spent_tokens"
	// NotHolder says that the caller's token has no say over this claim.
	NotHolder Cause = "not_holder"
	// NotOwnAddress is for a Node or a serving certificate with an address that is not granted.
	NotOwnAddress Cause = "not_own_address"
)

// Causes lists every cause.
var Causes = []Cause{Malformed, NameTaken, AddressTaken, OtherPool, PoolFull, NamePattern, Barred, Spent, NotHolder, NotOwnAddress}

// Refusal is a daemon's no.
type Refusal struct {
	Cause Cause
	// Text gives the cause and the cure to a person.
	Text string
}

// Refuse returns a Refusal.
func Refuse(cause Cause, format string, args ...any) error {
	return Refusal{cause, fmt.Sprintf(format, args...)}
}

func (r Refusal) Error() string { return r.Text + " (" + string(r.Cause) + ")" }

var refusalMessage = regexp.MustCompile(`(?s)muster\.juju\.is" denied the request: (.*) \(([a-z_]+)\)$`)

// ParseRefusal finds a Refusal in the message of the API server's answer.
func ParseRefusal(message string) (Refusal, bool) {
	parts := refusalMessage.FindStringSubmatch(message)
	if parts == nil {
		return Refusal{}, false
	}
	return Refusal{Cause(parts[2]), parts[1]}, true
}

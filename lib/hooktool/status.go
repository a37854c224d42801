package hooktool

import "fmt"

// State is the kind of a workload status.
type State string

// The states that a charm may set.
const (
	Active      State = "active"
	Waiting     State = "waiting"
	Blocked     State = "blocked"
	Maintenance State = "maintenance"
)

// Status is what juju status shows for a unit or an application.
type Status struct {
	State   State  `json:"status"`
	Message string `json:"message"`
}

// Level is the severity of a log message.
type Level string

// The levels of juju debug-log.
const (
	Debug   Level = "DEBUG"
	Info    Level = "INFO"
	Warning Level = "WARNING"
	Error   Level = "ERROR"
)

// SetStatus sets the unit's status, unless it has that status already.
func (c *Client) SetStatus(status Status) error {
	status.Message = asArgument(status.Message)
	if c.status == (Status{}) {
		if err := c.read(&c.status, "status-get", "--include-data"); err != nil {
			return err
		}
	}
	if c.status == status {
		return nil
	}
	what := fmt.Sprintf("set the status to %s: %s", status.State, status.Message)
	if err := c.change(what, "status-set", string(status.State), "--", status.Message); err != nil {
		return err
	}
	c.status = status
	return nil
}

// SetApplicationVersion sets the workload version that juju status shows.
// Juju has no tool to read it back, so every call writes.
func (c *Client) SetApplicationVersion(version string) error {
	return c.change("set the version to "+version, "application-version-set", "--", asArgument(version))
}

// Log writes to juju debug-log, cutting a message too long for one argument.
func (c *Client) Log(level Level, message string) error {
	return c.call("juju-log", "-l", string(level), "--", asArgument(message))
}

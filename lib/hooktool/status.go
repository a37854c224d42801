package hooktool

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
func (c *Client) SetStatus(status Status) error { return c.setStatus(status, false) }

// SetApplicationStatus is SetStatus for the application, on the leader.
func (c *Client) SetApplicationStatus(status Status) error { return c.setStatus(status, true) }

// SetApplicationVersion sets the workload version that juju status shows.
// Juju has no tool to read it back, so every call writes.
func (c *Client) SetApplicationVersion(version string) error {
	return c.call("application-version-set", "--", asArgument(version))
}

// Log writes to juju debug-log, cutting a message too long for one argument.
func (c *Client) Log(level Level, message string) error {
	return c.call("juju-log", "-l", string(level), "--", asArgument(message))
}

func (c *Client) setStatus(status Status, application bool) error {
	status.Message = asArgument(status.Message)
	current, err := c.status(application)
	if err != nil || current == status {
		return err
	}
	args := []string{string(status.State), "--", status.Message}
	if application {
		args = append([]string{"--application"}, args...)
	}
	if err := c.call("status-set", args...); err != nil {
		return err
	}
	c.statuses[application] = status
	return nil
}

func (c *Client) status(application bool) (Status, error) {
	if status, ok := c.statuses[application]; ok {
		return status, nil
	}
	if !application {
		var status Status
		err := c.read(&status, "status-get", "--include-data")
		return status, err
	}
	var answer struct {
		Status Status `json:"application-status"`
	}
	err := c.read(&answer, "status-get", "--include-data", "--application")
	return answer.Status, err
}

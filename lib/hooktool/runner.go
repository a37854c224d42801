package hooktool

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"github.com/juju/errors"
)

// CodeNoSuchTool is the Code of a ToolError for a tool that is not on PATH.
const CodeNoSuchTool = 127

// Runner runs one hook tool. Every error it returns is a *ToolError.
type Runner interface {
	Run(tool string, stdin []byte, args ...string) (stdout []byte, err error)
}

// ToolError is a failed call of a hook tool. It matches errors.NotFound or
// errors.Forbidden when the tool's message says so.
type ToolError struct {
	Tool string
	// Code is 2 for a bad argument, 1 for a failure while running,
	// CodeNoSuchTool, or -1 when the tool could not start or was killed.
	Code   int
	Stderr string
}

// Error names the tool and gives its message, never its arguments.
func (e *ToolError) Error() string {
	message := strings.TrimPrefix(strings.TrimSpace(e.Stderr), "ERROR ")
	return fmt.Sprintf("cannot run %s: %s (exit %d)", e.Tool, message, e.Code)
}

// Is matches by substring, since the wording differs between Juju releases.
// Only an answer from the agent counts: a missing tool or a lost connection
// says nothing about whether the thing asked for exists.
func (e *ToolError) Is(target error) bool {
	if e.Code != 1 && e.Code != 2 || strings.Contains(e.Stderr, "dial unix") {
		return false
	}
	switch target {
	case errors.NotFound:
		return strings.Contains(e.Stderr, "not found")
	case errors.Forbidden:
		return strings.Contains(e.Stderr, "permission denied") ||
			strings.Contains(e.Stderr, "not the leader") ||
			strings.Contains(e.Stderr, "cannot write relation settings")
	}
	return false
}

// Exec runs the real tools, which Juju puts first on PATH.
type Exec struct {
	// Patience, if set, replaces the usual limit on the time that a tool takes.
	Patience time.Duration
}

// A tool makes at most a few calls to the controller, except for a download.
const (
	toolPatience     = 2 * time.Minute
	downloadPatience = 15 * time.Minute
)

// Run implements Runner.
func (e Exec) Run(tool string, stdin []byte, args ...string) ([]byte, error) {
	var stdout, stderr bytes.Buffer
	patience := cmp.Or(e.Patience, toolPatience)
	if tool == "resource-get" {
		patience = cmp.Or(e.Patience, downloadPatience)
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, tool, args...)
	cmd.WaitDelay = time.Second
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if stdin != nil {
		cmd.Stdin = bytes.NewReader(stdin)
	}
	err := cmd.Run()
	var exit *exec.ExitError
	switch {
	case err == nil:
		return stdout.Bytes(), nil
	case ctx.Err() != nil:
		return nil, &ToolError{Tool: tool, Code: -1, Stderr: fmt.Sprintf("it gave no answer in %v", patience)}
	case errors.As(err, &exit):
		return nil, &ToolError{Tool: tool, Code: exit.ExitCode(), Stderr: stderr.String()}
	case errors.Is(err, exec.ErrNotFound):
		return nil, &ToolError{Tool: tool, Code: CodeNoSuchTool, Stderr: err.Error()}
	}
	return nil, &ToolError{Tool: tool, Code: -1, Stderr: err.Error()}
}

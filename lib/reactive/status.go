package reactive

import (
	"fmt"
	"slices"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/hooktool"
)

// Skip says that a handler does not apply, and that this is no news.
const Skip = errors.ConstError("does not apply to this unit now")

// maxMessage bounds a status message, in characters.
const maxMessage = 1000

type waitingError struct{ error }

// Waiting returns an error for something that will come without the operator.
func Waiting(format string, args ...any) error {
	return waitingError{fmt.Errorf(format, args...)}
}

// Blocked returns an error that only the operator can clear. It should name
// the cause and the cure.
func Blocked(format string, args ...any) error {
	return fmt.Errorf(format, args...)
}

// IsWaiting reports whether err was made by Waiting.
func IsWaiting(err error) bool { return errors.HasType[waitingError](err) }

// board collects what the handlers have to tell the operator.
type board struct {
	blocked, waiting, warnings []string
	summary                    string
}

// Report notes err for the status. It ignores nil and Skip, and takes any
// error that Waiting did not make as blocking.
func (u *Unit) Report(err error) {
	switch {
	case err == nil || errors.Is(err, Skip):
	case IsWaiting(err):
		u.status.waiting = appendOnce(u.status.waiting, err.Error())
	default:
		u.status.blocked = appendOnce(u.status.blocked, err.Error())
	}
}

// Warn adds a note to the status without changing its state.
func (u *Unit) Warn(format string, args ...any) {
	u.status.warnings = appendOnce(u.status.warnings, fmt.Sprintf(format, args...))
}

// Summarise sets what the status says when nothing is blocked or waiting.
func (u *Unit) Summarise(summary string) { u.status.summary = summary }

// Status returns the worst state that was reported, with its causes in handler
// order and then the warnings.
func (u *Unit) Status() hooktool.Status {
	b := u.status
	state, parts := hooktool.Active, []string{b.summary}
	switch {
	case len(b.blocked) > 0:
		state, parts = hooktool.Blocked, b.blocked
	case len(b.waiting) > 0:
		state, parts = hooktool.Waiting, b.waiting
	}
	parts = slices.DeleteFunc(slices.Concat(parts, b.warnings), func(part string) bool { return part == "" })
	return hooktool.Status{State: state, Message: oneLine(strings.Join(parts, "; "))}
}

func appendOnce(list []string, text string) []string {
	if slices.Contains(list, text) {
		return list
	}
	return append(list, text)
}

func oneLine(text string) string {
	line := []rune(strings.Join(strings.Fields(text), " "))
	if len(line) > maxMessage {
		return string(line[:maxMessage-3]) + "..."
	}
	return string(line)
}

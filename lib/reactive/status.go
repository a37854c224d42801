package reactive

import (
	"cmp"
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

type (
	waitingError struct{ error }
	blockedError struct{ error }
)

// Waiting returns an error for something that will come without the operator.
func Waiting(format string, args ...any) error {
	return waitingError{fmt.Errorf(format, args...)}
}

// Blocked returns an error that only the operator can clear. It should name
// the cause and the cure.
func Blocked(format string, args ...any) error {
	return blockedError{fmt.Errorf(format, args...)}
}

// IsWaiting reports whether err was made by Waiting.
func IsWaiting(err error) bool { return errors.HasType[waitingError](err) }

// notes are what handlers have to tell the operator.
type notes struct {
	Blocked  []string `json:"blocked,omitempty"`
	Waiting  []string `json:"waiting,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
	Summary  string   `json:"summary,omitempty"`
	// unfinished says that another try may do better, with no help from the operator.
	unfinished bool
	// faults are the errors behind Blocked, whole.
	faults []error
}

// Report notes err for the status. It ignores nil and Skip, and takes any
// error that Waiting did not make as blocking.
func (u *Unit) Report(err error) {
	if err == nil || errors.Is(err, Skip) {
		return
	}
	u.mustAct("sets the status")
	if IsWaiting(err) {
		u.notes.Waiting = appendNew(u.notes.Waiting, u.line(err.Error()))
	} else {
		u.notes.Blocked = appendNew(u.notes.Blocked, u.line(err.Error()))
		u.notes.faults = append(u.notes.faults, err)
	}
	if !errors.HasType[blockedError](err) {
		u.RunAgain()
	}
}

// RunAgain says that the handler has work left, so the next hook must not skip its phase.
func (u *Unit) RunAgain() { u.notes.unfinished = true }

// Warn adds a note to the status without changing its state.
func (u *Unit) Warn(format string, args ...any) {
	u.mustAct("sets the status")
	u.notes.Warnings = appendNew(u.notes.Warnings, u.line(fmt.Sprintf(format, args...)))
}

// Summarise sets what the status says when nothing is blocked or waiting.
func (u *Unit) Summarise(summary string) { u.notes.Summary = summary }

func (n *notes) add(more notes) {
	n.Blocked = appendNew(n.Blocked, more.Blocked...)
	n.Waiting = appendNew(n.Waiting, more.Waiting...)
	n.Warnings = appendNew(n.Warnings, more.Warnings...)
	n.Summary = cmp.Or(more.Summary, n.Summary)
	n.unfinished = n.unfinished || more.unfinished
}

// status returns the worst state that was reported, with its causes in handler
// order and then the warnings.
func (n *notes) status() hooktool.Status {
	worst, parts := hooktool.Active, []string{n.Summary}
	switch {
	case len(n.Blocked) > 0:
		worst, parts = hooktool.Blocked, n.Blocked
	case len(n.Waiting) > 0:
		worst, parts = hooktool.Waiting, n.Waiting
	}
	return hooktool.Status{State: worst, Message: oneLine(strings.Join(appendNew(nil, slices.Concat(parts, n.Warnings)...), "; "))}
}

// appendNew appends the texts that are neither empty nor in the list.
func appendNew(list []string, texts ...string) []string {
	for _, text := range texts {
		if text != "" && !slices.Contains(list, text) {
			list = append(list, text)
		}
	}
	return list
}

// line makes text fit for the status. It is masked first, as a cut could hide a secret from the mask.
func (u *Unit) line(text string) string { return oneLine(u.masked(text)) }

func oneLine(text string) string {
	line := []rune(strings.Join(strings.Fields(text), " "))
	if len(line) > maxMessage {
		return string(line[:maxMessage-3]) + "..."
	}
	return string(line)
}

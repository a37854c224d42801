// Package hooktool is a client for Juju's hook tools.
//
// Any user of a machine can read a process's arguments, so databags travel on
// stdin and secret content in private files. No error holds a value of either.
package hooktool

import (
	"encoding/json"
	"regexp"
	"strings"

	"github.com/juju/errors"
)

// MaxArgument is the longest single argument that Linux passes to a process.
const MaxArgument = 128<<10 - 1

// Bag is a databag, or the content of a secret.
type Bag map[string]string

// Client calls the hook tools for one hook or action. Each call starts a
// process, so it remembers what it has read and what it has written; callers
// get copies. It is not safe for concurrent use.
type Client struct {
	// OnChange is told of each change that the hook asks of Juju, never with a value.
	OnChange func(what string)

	runner     Runner
	env        Env
	scratchDir string

	answers map[string][]byte
	bags    map[bagKey]Bag
	// committed holds each bag that the hook has written, as it was before.
	committed map[bagKey]Bag
	status    Status
	ports     map[string]bool
}

// New returns a client for the hook that env describes. Secret content passes
// through files under scratchDir, which is made when first needed.
func New(r Runner, env Env, scratchDir string) *Client {
	return &Client{
		OnChange:   func(string) {},
		runner:     r,
		env:        env,
		scratchDir: scratchDir,
		answers:    map[string][]byte{},
		bags:       map[bagKey]Bag{},
		committed:  map[bagKey]Bag{},
	}
}

// call runs a tool that prints nothing of use.
func (c *Client) call(tool string, args ...string) error {
	_, err := c.runner.Run(tool, nil, args...)
	return err
}

// change runs a tool that changes something, and tells OnChange what.
func (c *Client) change(what, tool string, args ...string) error {
	err := c.call(tool, args...)
	if err == nil {
		c.OnChange(what)
	}
	return err
}

// remembered returns a tool's output, running it the first time only.
func (c *Client) remembered(tool string, args ...string) ([]byte, error) {
	key := tool + " " + strings.Join(args, " ")
	if out, ok := c.answers[key]; ok {
		return out, nil
	}
	out, err := c.runner.Run(tool, nil, args...)
	if err != nil {
		return nil, err
	}
	c.answers[key] = out
	return out, nil
}

// read decodes a tool's remembered JSON output.
func (c *Client) read(into any, tool string, args ...string) error {
	out, err := c.remembered(tool, append([]string{"--format=json"}, args...)...)
	if err != nil {
		return err
	}
	return decode(tool, out, into)
}

// decode reports where the output is wrong and never what it holds.
func decode(tool string, out []byte, into any) error {
	err := json.Unmarshal(out, into)
	var syntax *json.SyntaxError
	var mismatch *json.UnmarshalTypeError
	switch {
	case errors.As(err, &syntax):
		return errors.Errorf("cannot read the output of %s: it is not JSON at byte %d", tool, syntax.Offset)
	case errors.As(err, &mismatch):
		return errors.Errorf("cannot read the output of %s: %q is not of type %s", tool, mismatch.Field, mismatch.Type)
	}
	return errors.Annotatef(err, "cannot read the output of %s", tool)
}

// longWord matches what could be a token or a telling part of one.
var longWord = regexp.MustCompile(`[\w+/=-]{7,}`)

// withoutValues masks whatever a tool's complaint quotes from sent.
func withoutValues(err error, sent Bag) error {
	var failure *ToolError
	if !errors.As(err, &failure) {
		return err
	}
	masked := *failure
	masked.Stderr = longWord.ReplaceAllStringFunc(failure.Stderr, func(word string) string {
		for _, value := range sent {
			if strings.Contains(value, word) {
				return "[value]"
			}
		}
		return word
	})
	return &masked
}

// asArgument makes free text fit to be one argument.
func asArgument(text string) string {
	const cut = "..."
	text = strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", "\uFFFD"), "\uFFFD")
	if len(text) > MaxArgument {
		text = strings.ToValidUTF8(text[:MaxArgument-len(cut)], "") + cut
	}
	return text
}

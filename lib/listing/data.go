package listing

import (
	"bufio"
	"encoding/json"
	"fmt"
	"iter"
	"time"

	"gopkg.in/yaml.v3"
)

// object is an entry as JSON and YAML show it.
type object struct {
	Holder      string   `json:"holder" yaml:"holder"`
	Application string   `json:"application" yaml:"application"`
	Role        string   `json:"role" yaml:"role"`
	User        string   `json:"user" yaml:"user"`
	Groups      []string `json:"groups" yaml:"groups,flow"`
	TokenID     string   `json:"token-id" yaml:"token-id"`
	State       string   `json:"state" yaml:"state"`
	Issued      string   `json:"issued" yaml:"issued"`
	Expires     string   `json:"expires" yaml:"expires"`
	LastUsed    string   `json:"last-used" yaml:"last-used"`
	Note        string   `json:"note,omitempty" yaml:"note,omitempty"`
}

func newObject(e Entry) object {
	return object{
		Holder: e.Holder, Application: e.Application, Role: e.Role, User: e.User,
		Groups: append([]string{}, e.Groups...), TokenID: e.TokenID, State: e.State,
		Issued: timestamp(e.Issued), Expires: timestamp(e.Expires), LastUsed: timestamp(e.LastUsed), Note: e.Note,
	}
}

func timestamp(t time.Time) string { return formatTime(t, time.RFC3339) }

func formatTime(t time.Time, layout string) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(layout)
}

// renderJSON gives each entry a line, which suits grep as well as jq.
func renderJSON(out *bufio.Writer, entries iter.Seq[Entry]) error {
	before, end := "[\n", "[]\n"
	for e := range entries {
		line, err := json.Marshal(newObject(e))
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "%s%s", before, line)
		before, end = ",\n", "\n]\n"
	}
	_, err := out.WriteString(end)
	return err
}

// renderYAML encodes an entry at a time, since the encoder holds every event
// of a document in memory.
func renderYAML(out *bufio.Writer, entries iter.Seq[Entry]) error {
	end := "[]\n"
	for e := range entries {
		item, err := yaml.Marshal([]object{newObject(e)})
		if err != nil {
			return err
		}
		_, _ = out.Write(item)
		end = ""
	}
	_, err := out.WriteString(end)
	return err
}

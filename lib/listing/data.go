package listing

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"slices"
	"strings"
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
func renderJSON(entries []Entry) ([]byte, error) {
	if len(entries) == 0 {
		return []byte("[]\n"), nil
	}
	lines := make([][]byte, len(entries))
	for i, e := range entries {
		var err error
		if lines[i], err = json.Marshal(newObject(e)); err != nil {
			return nil, err
		}
	}
	return slices.Concat([]byte("[\n"), bytes.Join(lines, []byte(",\n")), []byte("\n]\n")), nil
}

// renderYAML encodes an entry at a time, since the encoder holds every event
// of a document in memory.
func renderYAML(entries []Entry) ([]byte, error) {
	if len(entries) == 0 {
		return []byte("[]\n"), nil
	}
	var out []byte
	for _, e := range entries {
		item, err := yaml.Marshal([]object{newObject(e)})
		if err != nil {
			return nil, err
		}
		out = append(out, item...)
	}
	return out, nil
}

func renderCSV(entries []Entry) ([]byte, error) {
	rows := [][]string{{
		"holder", "application", "role", "user", "groups", "token-id", "state", "issued", "expires", "last-used", "note",
	}}
	for _, e := range entries {
		row := []string{
			e.Holder, e.Application, e.Role, e.User, strings.Join(e.Groups, ","), e.TokenID, e.State,
			timestamp(e.Issued), timestamp(e.Expires), timestamp(e.LastUsed), e.Note,
		}
		for i, cell := range row {
			row[i] = spreadsheetText(cell)
		}
		rows = append(rows, row)
	}
	var out bytes.Buffer
	err := csv.NewWriter(&out).WriteAll(rows)
	return out.Bytes(), err
}

// spreadsheetText puts an apostrophe before a cell that a spreadsheet would
// run as a formula.
func spreadsheetText(cell string) string {
	if start := strings.TrimSpace(cell); start != "" && strings.ContainsAny(start[:1], "=+-@") {
		return "'" + cell
	}
	return cell
}

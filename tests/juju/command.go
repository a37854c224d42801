package juju

import (
	"encoding/json"
	"strings"

	"github.com/juju/errors"
	yamlv2 "gopkg.in/yaml.v2"
	"gopkg.in/yaml.v3"
)

// RunTyped is `juju run` on the unit, given the words after the unit's name. It
// returns what the command prints. Of its flags it takes --format=json, and --wait, which it ignores.
func (u *Unit) RunTyped(words []string) ([]byte, error) {
	if len(words) == 0 {
		return nil, errors.New("no action specified")
	}
	params, asJSON := Params{}, false
	for rest := words[1:]; len(rest) > 0; rest = rest[1:] {
		key, text, isParam := strings.Cut(rest[0], "=")
		if key == "--wait" && len(rest) > 1 {
			rest = rest[1:]
			continue
		} else if rest[0] == "--format=json" {
			asJSON = true
			continue
		} else if !isParam || strings.HasPrefix(key, "-") {
			return nil, errors.New("give each parameter as key=value")
		}
		var value any // Juju reads each value as YAML, with the library that leaves a date as text.
		if err := yamlv2.Unmarshal([]byte(text), &value); err != nil {
			return nil, err
		}
		params[key] = value
	}
	record := u.Run(words[0], params)
	if record.Failure != "" {
		return nil, errors.New(record.Failure)
	}
	if asJSON {
		return json.Marshal(map[string]any{u.Name: map[string]any{"results": record.Results}})
	}
	var out strings.Builder
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	err := encoder.Encode(record.Results)
	return []byte(out.String()), err
}

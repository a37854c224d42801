// Docs generates the reference pages of the charm's actions and options from
// its YAML files. It runs from the top of the source tree.
package main

import (
	"bytes"
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/template"

	"github.com/juju/errors"
	"gopkg.in/yaml.v3"
)

//go:embed pages.tmpl
var pagesText string

// maxInlineDefault is the longest default that is shown in a sentence.
const maxInlineDefault = 60

func main() {
	if err := write("."); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func write(source string) error {
	pages, err := render(source)
	if err != nil {
		return err
	}
	for path, content := range pages {
		if err := os.WriteFile(path, content, 0o644); err != nil {
			return errors.Annotate(err, "cannot write the reference")
		}
	}
	return nil
}

// render returns the content of each page by its path.
func render(source string) (map[string][]byte, error) {
	var actions ordered[action]
	var config struct{ Options ordered[setting] }
	pages := map[string][]byte{}
	templates := template.Must(template.New("").Funcs(template.FuncMap{
		"trim": strings.TrimSpace,
		"cell": func(text string) string {
			return strings.ReplaceAll(strings.Join(strings.Fields(text), " "), "|", `\|`)
		},
	}).Parse(pagesText))
	for _, page := range []struct {
		name, file string
		data       any
	}{{"actions", "actions.yaml", &actions}, {"options", "config.yaml", &config}} {
		text, err := os.ReadFile(filepath.Join(source, page.file))
		if err == nil {
			err = yaml.Unmarshal(text, page.data)
		}
		if err != nil {
			return nil, errors.Annotatef(err, "cannot read %s", page.file)
		}
		var content bytes.Buffer
		if err := templates.ExecuteTemplate(&content, page.name, page.data); err != nil {
			return nil, errors.Annotatef(err, "cannot render the %s", page.name)
		}
		pages[filepath.Join(source, "docs", "reference", page.name+".md")] = content.Bytes()
	}
	return pages, nil
}

// setting is an option, or a parameter of an action.
type setting struct {
	Type                 jsonType
	Default, Description string
}

// jsonType is the type of a setting. Of several, the first is the one to show.
type jsonType string

func (t *jsonType) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.SequenceNode && len(node.Content) > 0 {
		node = node.Content[0]
	}
	return node.Decode((*string)(t))
}

// LongDefault reports whether the default needs a block of its own.
func (s setting) LongDefault() bool { return len(s.Default) > maxInlineDefault }

type action struct {
	Description string
	Params      ordered[setting]
	Required    []string
}

// Requires reports whether the action fails without a parameter.
func (a action) Requires(param string) bool { return slices.Contains(a.Required, param) }

// ordered is a YAML map in the order of its file, which groups it by subject.
type ordered[T any] []entry[T]

type entry[T any] struct {
	Name string
	Is   T
}

func (o *ordered[T]) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind != yaml.MappingNode {
		return errors.Errorf("line %d is not a map", node.Line)
	}
	for pair := range slices.Chunk(node.Content, 2) {
		e := entry[T]{Name: pair[0].Value}
		if err := pair[1].Decode(&e.Is); err != nil {
			return err
		}
		*o = append(*o, e)
	}
	return nil
}

package pools

import (
	"io"
	"regexp"
	"strings"

	"github.com/juju/errors"
	"gopkg.in/yaml.v3"
)

// Parse reads the YAML of the pools option. Text with no rules in it is valid.
// An error gives the number of the first bad rule, and the cause.
func Parse(text string) (Rules, error) {
	rules, err := parse(text)
	return rules, errors.Annotate(err, "cannot read option pools")
}

func parse(text string) (Rules, error) {
	if len(text) > MaxBytes {
		return nil, errors.Errorf("it has %d bytes and the limit is %d: drop comments, or let one glob match several applications", len(text), MaxBytes)
	}
	items, err := listItems(unpaste(text))
	if err != nil {
		return nil, err
	}
	if len(items) > MaxRules {
		return nil, errors.Errorf("it has %d rules and the limit is %d: let one glob match several applications", len(items), MaxRules)
	}
	var rules Rules
	for i, item := range items {
		rule, err := parseRule(item)
		if err != nil {
			return nil, errors.Annotatef(err, "rule %d", i+1)
		}
		rules = append(rules, rule)
	}
	return rules, nil
}

var codeFence = regexp.MustCompile("(?m)^[ \t]*```[a-z]*[ \t]*\r?$")

// unpaste takes out what comes along with text copied from a web page: code
// fences and no-break spaces. No valid rule can hold either.
func unpaste(text string) string {
	return codeFence.ReplaceAllString(strings.ReplaceAll(text, "\u00a0", " "), "")
}

// listItems returns the items of every document in text, so that rules pasted
// together from several files all count.
func listItems(text string) ([]*yaml.Node, error) {
	var items []*yaml.Node
	decoder := yaml.NewDecoder(strings.NewReader(text))
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return items, nil
		} else if err != nil {
			return nil, syntaxError(text, err)
		}
		switch root := resolve(document.Content[0]); {
		case root.Kind == yaml.SequenceNode:
			items = append(items, root.Content...)
		case !isNull(root):
			return nil, errors.Errorf("rule %d: want a list in which each rule starts with '- match:'", len(items)+1)
		}
	}
}

var (
	yamlPosition = regexp.MustCompile(`^yaml: (line \d+: )?`)
	ruleStart    = regexp.MustCompile(`(?m)^\x{FEFF}?([ \t]*)-(\s|$)`)
	bareGlob     = regexp.MustCompile(`match:\s+[*\[]`)
)

// syntaxError names the rule in which the YAML breaks. The parser's own line
// number is often that of the enclosing block, so this finds the first rule
// that cannot be read together with those before it.
func syntaxError(text string, err error) error {
	cause := yamlPosition.ReplaceAllString(err.Error(), "")
	var starts []int
	indent := -1
	for _, m := range ruleStart.FindAllStringSubmatchIndex(text, -1) {
		if width := m[3] - m[2]; indent < 0 || width <= indent {
			indent, starts = width, append(starts, m[0])
		}
	}
	number, from, to := 1, 0, len(text)
	for ; number < min(len(starts), MaxRules); number++ {
		if yaml.Unmarshal([]byte(text[:starts[number]]), new(yaml.Node)) != nil {
			to = starts[number]
			break
		}
		from = starts[number]
	}
	switch broken := text[from:to]; {
	case bareGlob.MatchString(broken):
		cause += ": put quotes around a glob that starts with '*' or '['"
	case strings.Contains(broken, "\t"):
		cause += ": indent with spaces, not tabs"
	}
	return errors.Errorf("rule %d: invalid YAML: %s", number, cause)
}

// resolve follows an alias to the node that it names.
func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool {
	return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null"
}

// scalar returns a value as it was typed, so that 1.10, 007 and no stay text.
func scalar(node *yaml.Node) (text string, ok bool) {
	node = resolve(node)
	if isNull(node) {
		return "", true
	}
	return node.Value, node.Kind == yaml.ScalarNode
}

// mapping returns a map's entries with merge keys applied, and refuses a key
// that appears twice.
func mapping(node *yaml.Node, want string) (map[string]yaml.Node, error) {
	if resolve(node).Kind != yaml.MappingNode {
		return nil, errors.Errorf("want %s", want)
	}
	for i, key := range resolve(node).Content {
		if i%2 == 0 && isNull(key) { // The decoder would drop the entry in silence.
			return nil, errors.New("a key is empty or null: put quotes around it")
		}
	}
	var entries map[string]yaml.Node
	err := node.Decode(&entries)
	if typeErr, ok := errors.AsType[*yaml.TypeError](err); ok {
		return nil, errors.New(typeErr.Errors[0])
	}
	return entries, errors.Trace(err)
}

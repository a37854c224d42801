package options

import (
	"regexp"
	"strings"
	"unicode"

	"github.com/juju/errors"
)

// Args holds command-line flags: values by name, without dashes.
type Args map[string]string

var (
	flagPattern = regexp.MustCompile(`^[a-zA-Z0-9][-a-zA-Z0-9_.]*$`)
	// A quoted value ends at the quote that is followed by a space or the end.
	quotedPattern = regexp.MustCompile(`(?s)^(?:'([^']*)'|"((?:[^"\\]|\\.)*)")(?:[\s\pZ]|$)`)
	unescape      = strings.NewReplacer(`\"`, `"`, `\\`, `\`)
)

// parseArgs reads key[=value] words. A quote is special only as the first
// character of a value, so JSON and the like need no escaping. The last of two
// equal keys wins. Errors quote no value, since a flag may carry a password.
func parseArgs(text string) (Args, error) {
	args := Args{}
	for n := 1; ; n++ {
		if text = strings.TrimLeftFunc(text, unicode.IsSpace); text == "" {
			return args, nil
		}
		word, rest := cutWord(text)
		key, value, hasValue := strings.Cut(word, "=")
		switch {
		case strings.HasPrefix(key, "-"):
			return nil, errors.Errorf("argument %d starts with a dash: write key=value without dashes", n)
		case !flagPattern.MatchString(key):
			return nil, errors.Errorf("argument %d does not start with a flag's name: write key=value, and quote a value that holds spaces", n)
		case !hasValue:
			value = "true"
		case strings.HasPrefix(value, `"`) || strings.HasPrefix(value, `'`):
			quoted := text[len(key)+1:]
			match := quotedPattern.FindStringSubmatch(quoted)
			if match == nil {
				return nil, errors.Errorf("the value of %s opens a quote: close it at the end of the value", key)
			}
			value, rest = match[1]+unescape.Replace(match[2]), quoted[len(match[0]):]
		}
		if strings.ContainsFunc(value, unicode.IsControl) {
			return nil, errors.Errorf("the value of %s holds a line break or another control character: remove it", key)
		}
		args[key], text = value, rest
	}
}

func cutWord(text string) (word, rest string) {
	if i := strings.IndexFunc(text, unicode.IsSpace); i >= 0 {
		return text[:i], text[i:]
	}
	return text, ""
}

// parseAPIServerArgs also refuses the one flag that would lock every unit out.
func parseAPIServerArgs(text string) (Args, error) {
	const flag = "authentication-token-webhook-config-file"
	args, err := parseArgs(text)
	if _, ok := args[flag]; ok {
		return nil, errors.Errorf("%s would turn off every token of Muster's: remove it, and set the option authn-webhook-endpoint", flag)
	}
	return args, err
}

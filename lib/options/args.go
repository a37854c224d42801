package options

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/juju/errors"
)

// maxArgs is the most bytes that an option of extra arguments may hold.
const maxArgs = 32 << 10

// Args holds command-line flags by name, without dashes. Each has every value
// that it was given, in order.
type Args map[string][]string

// Last returns the value that counts for a flag that takes one, or "".
func (a Args) Last(flag string) string {
	if values := a[flag]; len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}

// Items returns all the items of a flag that takes a list with commas, each once.
func (a Args) Items(flag string) (items []string) {
	for item := range strings.SplitSeq(strings.Join(a[flag], ","), ",") {
		if item = strings.TrimSpace(item); item != "" && !slices.Contains(items, item) {
			items = append(items, item)
		}
	}
	return items
}

var (
	flagPattern = regexp.MustCompile(`^[a-zA-Z0-9][-a-zA-Z0-9_.]*$`)
	// A quoted value ends at the quote that is followed by a space or the end.
	quotedPattern = regexp.MustCompile(`(?s)^(?:'([^']*)'|"((?:[^"\\]|\\.)*)")(?:[\s\pZ]|$)`)
	unescape      = strings.NewReplacer(`\"`, `"`, `\\`, `\`)
)

// parseArgs reads key[=value] words. A quote is special only as the first
// character of a value, so JSON and the like need no escaping. Errors quote no
// value, since a flag may carry a password.
func parseArgs(text string) (Args, error) {
	if len(text) > maxArgs {
		return nil, errors.Errorf("it is longer than %d KiB: move settings into a configuration file", maxArgs>>10)
	}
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
		key = strings.ReplaceAll(key, "_", "-") // Kubernetes takes either spelling.
		args[key], text = append(args[key], value), rest
	}
}

func cutWord(text string) (word, rest string) {
	if i := strings.IndexFunc(text, unicode.IsSpace); i >= 0 {
		return text[:i], text[i:]
	}
	return text, ""
}

// parseAPIServerArgs also refuses the flags that cannot stand beside Muster's.
func parseAPIServerArgs(text string) (Args, error) {
	args, err := parseArgs(text)
	for _, refused := range []struct{ flag, why string }{
		{"authentication-token-webhook-config-file", "would turn off every token of Muster's: remove it, and set the option authn-webhook-endpoint"},
		{"admission-control", "would replace every admission plugin: use enable-admission-plugins and disable-admission-plugins"},
		{"service-cluster-ip-range", "would reach neither the certificate nor the other services: remove it, and set the option service-cidr"},
	} {
		if args[refused.flag] != nil {
			return nil, errors.Errorf("%s %s", refused.flag, refused.why)
		}
	}
	if address, err := netip.ParseAddr(args.Last("bind-address")); err == nil && !address.IsUnspecified() {
		return nil, errors.New("bind-address would shut out either the workers or the unit's own services: remove it, or give 0.0.0.0 or ::")
	}
	if args["authorization-mode"] != nil && args["authorization-config"] != nil {
		return nil, errors.New("authorization-config replaces authorization-mode: remove one of them")
	}
	return args, err
}

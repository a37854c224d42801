package token

import (
	"iter"
	"regexp"
	"strings"
)

// unquoted is a run of text up to what would enclose or follow a token in a file or a log.
var unquoted = regexp.MustCompile(`[^\s"'\\,;&<>()\[\]{}\x{feff}]+`)

// Candidates yields each token of Muster's in text, and every other part of it
// that could be a token, as after "Bearer " or "token=". It repeats itself.
func Candidates(text string) iter.Seq[Value] {
	return func(yield func(Value) bool) {
		for field := range strings.FieldsSeq(text) {
			parts := unquoted.FindAllString(minted.ReplaceAllString(field, " $0 "), -1)
			if !Value(field).IsMuster() {
				parts = append(parts, field) // Someone else's token can hold any character.
			}
			for _, part := range parts {
				_, value, _ := strings.Cut(part, "=")
				for _, candidate := range []string{part, value, strings.TrimRight(part, ".:")} {
					if candidate != "" && !yield(Value(candidate)) {
						return
					}
				}
			}
		}
	}
}

package token

import (
	"iter"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// Redacted stands for a token in text. It needs no quotes in JSON, YAML or CSV.
const Redacted = "REDACTED"

const (
	// A token is plainly no word if it has longWord bytes, or shortestMixed with
	// both a letter and a digit.
	longWord      = 16
	shortestMixed = 6
	// telling is how much of a token is hidden when a message has cut it short.
	telling = 32
)

var (
	minted = regexp.MustCompile(prefix + `[0-9a-f]{12}_[\w-]+`)
	word   = regexp.MustCompile(`[^\s,]+`)
)

// Mask finds tokens in text: all that Muster mints, and some others.
type Mask struct {
	distinct *strings.Replacer
	words    map[string]bool
}

// NewMask returns the mask that also knows these tokens.
func NewMask(known iter.Seq[Value]) Mask {
	m := Mask{words: map[string]bool{}}
	var texts []string
	for v := range known {
		switch text := v.Reveal(); {
		case v.IsMuster():
		case len(text) > telling:
			texts = append(texts, text, text[:telling])
		case len(text) >= longWord,
			len(text) >= shortestMixed && strings.ContainsFunc(text, unicode.IsDigit) && strings.ContainsFunc(text, unicode.IsLetter):
			texts = append(texts, text)
		default:
			m.words[text] = true
		}
	}
	slices.SortFunc(texts, func(a, b string) int { return len(b) - len(a) }) // The first to match wins.
	pairs := make([]string, 0, 2*len(texts))
	for _, text := range texts {
		pairs = append(pairs, text, Redacted)
	}
	m.distinct = strings.NewReplacer(pairs...)
	return m
}

// Hide takes the tokens out of a message. It leaves a token that is an ordinary
// word, which a gap in a known sentence would only give away.
func (m Mask) Hide(message string) string {
	return m.distinct.Replace(minted.ReplaceAllLiteralString(message, Redacted))
}

// HideTyped is Hide for what an operator typed, and takes such words out too.
func (m Mask) HideTyped(text string) string {
	return word.ReplaceAllStringFunc(m.Hide(text), func(w string) string {
		if m.words[w] {
			return Redacted
		}
		return w
	})
}

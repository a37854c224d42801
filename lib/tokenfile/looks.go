package tokenfile

import (
	"slices"
	"strings"
	"unicode"
)

// This file tells the text that people write from the secrets that machines
// draw. What it finds only ever refuses a line or warns of one, and never
// applies to a row that Muster has adopted.

// isWords reports whether cell could be a column's name: it has words of an
// ordinary length, and no digit.
func isWords(cell string) bool {
	const longestWord = 15
	word := 0
	for _, r := range cell {
		if word++; !unicode.IsLetter(r) {
			word = 0
		}
		if word > longestWord || unicode.IsDigit(r) {
			return false
		}
	}
	return true
}

// isCapitalised reports whether cell is words, with a capital first.
func isCapitalised(cell string) bool {
	return strings.IndexFunc(cell, unicode.IsUpper) == 0 && isWords(cell)
}

// isProse reports whether a line with this token and these names is a title, a
// total or a rule, and not a row with a poor token.
func isProse(secret string, names ...string) bool {
	switch {
	case strings.Contains(secret, " "), !strings.ContainsFunc(secret, isAlphanumeric):
		return secret != ""
	case len(secret) >= strongTokenBytes || !isWords(secret):
		return false
	}
	return isCapitalised(secret) || secret == "token" || secret == "tokens" || slices.ContainsFunc(names, isDate)
}

func isAlphanumeric(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

const strongTokenBytes = 16

// isGuessable reports whether secret is short, repetitive, or a name.
func isGuessable(secret string) bool {
	const fewestDistinct = 6
	var seen [256]bool
	distinct := 0
	for _, c := range []byte(secret) {
		if !seen[c] {
			seen[c] = true
			distinct++
		}
	}
	_, domain, _ := strings.Cut(secret, "@")
	isName := isWords(secret) || strings.Contains(domain, ".")
	return len(secret) < strongTokenBytes || distinct < fewestDistinct || isName && !looksRandom(secret)
}

// looksRandom reports whether cell has a long run that keeps turning from
// letters to digits, or from small letters to capitals. A dash ends a run in
// lower-case text, so that host names and UUIDs do not count.
func looksRandom(cell string) bool {
	const fewestTurns = 6
	base64 := strings.ContainsFunc(cell, unicode.IsUpper)
	run, turns, last := 0, 0, ' '
	for _, r := range cell {
		switch {
		case !isAlphanumeric(r) && (!base64 || !strings.ContainsRune("-_+/", r)):
			run, turns = -1, 0
		case unicode.IsDigit(last) && unicode.IsLetter(r), unicode.IsLetter(last) && unicode.IsDigit(r),
			unicode.IsLower(last) && unicode.IsUpper(r):
			turns++
		}
		if run, last = run+1, r; run >= strongTokenBytes && turns >= fewestTurns {
			return true
		}
	}
	return false
}

package tokenfile

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/token"
)

// curlyQuotes are what a word processor makes of a double quote.
const curlyQuotes = "“”„"

// Validate reports why the row cannot be written so that both Parse and
// kube-apiserver read it back as it is. Every row from Parse is valid; check
// one from anywhere else before it joins rows that must be written.
func (r Row) Validate() error {
	if err := r.validate(); err != nil {
		return errors.WithType(err, errors.NotValid)
	}
	return nil
}

func (r Row) validate() error {
	secret := r.Token.Reveal()
	switch {
	case secret == "":
		return errors.New("the token is empty; give one, or delete the line")
	case r.User == "":
		return errors.New("the user is empty; want token,user,uid[,groups]")
	case strings.Contains(secret, " "):
		return errors.New("the token has a space in it, which no client can send")
	case secret[0] == '#' || r.looksLikeHeader():
		return errors.New("the token would be read as a comment or a header; choose another")
	case r.hasMisplacedToken():
		return errors.New("a token is in the wrong column; want token,user,uid[,groups]")
	case !r.Issued.IsZero() && !inRange(r.Issued), !r.Expires.IsZero() && !inRange(r.Expires):
		return errors.New("a time is outside the years 1970 to 9999")
	case (r.Role != "" || r.ID != "") && !isID(r.ID) && r.Issued.IsZero() && r.Expires.IsZero():
		return errors.New("a role needs an id of 12 hexadecimal digits, or a time of issue")
	}
	return r.validateCells()
}

func (r Row) looksLikeHeader() bool {
	if columnNamed(r.Token.Reveal()) == noColumn {
		return false
	}
	_, isHeader := readHeader([]string{r.Token.Reveal(), r.User, r.UID, strings.Join(r.Groups, ","), r.Role, r.ID})
	return isHeader
}

// hasMisplacedToken reports whether a listing of the row would show a token.
func (r Row) hasMisplacedToken() bool {
	// Anyone could guess one of Kubernetes' own names, so the token is in another
	// column. The stock charm's <uid>::<secret> may begin with such a name.
	if secret := r.Token.Reveal(); strings.HasPrefix(secret, "system:") && !strings.Contains(secret, "::") {
		return true
	}
	isToken := func(cell string) bool { return token.Value(cell).ID() != "" }
	return slices.ContainsFunc([]string{r.User, r.UID, r.Role, r.ID}, isToken) || slices.ContainsFunc(r.Groups, isToken)
}

func (r Row) validateCells() error {
	const punctuationAndTimes = 64
	size := punctuationAndTimes
	for _, cell := range [...]struct{ name, text string }{
		{"the token", r.Token.Reveal()}, {"the user", r.User}, {"the uid", r.UID},
		{"the role", r.Role}, {"the id", r.ID},
	} {
		if flaw := textFlaw(cell.text); flaw != "" {
			return errors.New(cell.name + " " + flaw)
		}
		size += writtenSize(cell.text)
	}
	for _, group := range r.Groups {
		if group == "" || strings.Contains(group, ",") {
			return errors.New("a group is empty or has a comma in it")
		}
		if flaw := textFlaw(group); flaw != "" {
			return errors.New("a group " + flaw)
		}
		size += writtenSize(group) + len(",")
	}
	if size > MaxLineBytes {
		return errors.New("the row is over the limit of 64 KiB")
	}
	return nil
}

// writtenSize counts a quote twice, as CSV writes it.
func writtenSize(text string) int { return len(text) + strings.Count(text, `"`) }

// textFlaw says what keeps text from being a cell, or returns "".
func textFlaw(text string) string {
	switch {
	case text != trim(text):
		return "begins or ends with a space"
	case isPrintableASCII(text):
		return ""
	case !utf8.ValidString(text) || strings.ContainsRune(text, utf8.RuneError):
		return "is in an unknown encoding; save the file as UTF-8"
	case strings.ContainsAny(text, curlyQuotes):
		return `has curly quotes; use straight ones (")`
	case strings.ContainsFunc(text, unicode.IsControl):
		return "has a control character in it"
	}
	return ""
}

func isPrintableASCII(text string) bool {
	for _, c := range []byte(text) {
		if c < ' ' || c > '~' {
			return false
		}
	}
	return true
}

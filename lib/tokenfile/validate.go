package tokenfile

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/token"
)

// curlyQuotes are what a word processor makes of a double quote.
const curlyQuotes = "“”„"

// Validate is the check for a row that is about to join the ledger. One that
// passes can always be written and read back, once it has its id.
func (r Row) Validate() error {
	return notValid(cmp.Or(r.checkSizes(), r.checkValues()))
}

// checkReadable reports why the row, as it is, would not be read back from a
// file. An id shows that a line is a row, however odd its token.
func (r Row) checkReadable() error {
	if isID(r.ID) {
		return notValid(r.checkValues())
	}
	if err := r.Validate(); err != nil {
		return err
	}
	secret := r.Token.Reveal()
	switch {
	case isProse(secret, r.User, r.UID), isHeader([]string{secret, r.User, r.UID, strings.Join(r.Groups, ","), r.Role, r.ID, formatTime(r.Issued), formatTime(r.Expires)}):
		return notValid(errors.New("the row would be read as a title or a header; choose a random token"))
	case isGuessable(secret) && (looksRandom(r.User) || looksRandom(r.UID) || slices.ContainsFunc(r.Groups, looksRandom)):
		return notValid(errMisplacedToken)
	case isID(r.Role), isDate(r.Role), isDate(r.ID):
		return notValid(errors.New("the role or the id belongs in another column; want token,user,uid,groups,role,id,issued,expires"))
	}
	return nil
}

const errMisplacedToken = errors.ConstError("a token is in the wrong column; want token,user,uid[,groups], or a header that names the columns")

func notValid(err error) error {
	if err == nil {
		return nil
	}
	return errors.WithType(err, errors.NotValid)
}

func (r Row) checkSizes() error {
	groups := len(r.Groups) - 1
	for _, group := range r.Groups {
		groups += len(group)
	}
	switch {
	case len(r.Token) > MaxTokenBytes:
		return errors.New("the token is over the limit of 8 KiB")
	case len(r.User) > MaxNameBytes:
		return errors.New("the user is over the limit of 1 KiB")
	case len(r.UID) > MaxNameBytes:
		return errors.New("the uid is over the limit of 1 KiB")
	case groups > MaxGroupsBytes:
		return errors.New("the groups are over the limit of 16 KiB in all")
	}
	return nil
}

func (r Row) checkValues() error {
	secret := r.Token.Reveal()
	switch {
	case secret == "":
		return errors.New("the token is empty; give one, or delete the line")
	case r.User == "":
		return errors.New("the user is empty; want token,user,uid[,groups]")
	case strings.Contains(secret, " "):
		return errors.New("the token has a space in it, which no client can send")
	case isComment(secret):
		return errors.New("the token would be read as a comment; choose another")
	case r.hasMisplacedToken():
		return errMisplacedToken
	case !r.Issued.IsZero() && !inRange(r.Issued), !r.Expires.IsZero() && !inRange(r.Expires):
		return errors.New("a time is outside the years 1970 to 9999")
	case (r.Role != "" || r.ID != "") && !isID(r.ID) && r.Issued.IsZero() && r.Expires.IsZero():
		return errors.New("a role needs an id of 12 hexadecimal digits, or a time of issue")
	}
	return r.checkCells()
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

func (r Row) checkCells() error {
	for _, cell := range [...]struct{ name, text string }{
		{"the token", r.Token.Reveal()}, {"the user", r.User}, {"the uid", r.UID},
		{"the role", r.Role}, {"the id", r.ID},
	} {
		if flaw := textFlaw(cell.text); flaw != "" {
			return errors.New(cell.name + " " + flaw)
		}
	}
	for _, group := range r.Groups {
		if group == "" || strings.Contains(group, ",") {
			return errors.New("a group is empty or has a comma in it")
		}
		if flaw := textFlaw(group); flaw != "" {
			return errors.New("a group " + flaw)
		}
	}
	if r.lineBytes() > MaxLineBytes {
		return errors.New("the row is over the limit of 64 KiB")
	}
	return nil
}

// lineBytes is at least the length of the row's line.
func (r Row) lineBytes() int {
	const punctuationAndTimes = 64
	size := punctuationAndTimes + len(r.Groups)
	for _, text := range [...]string{r.Token.Reveal(), r.User, r.UID, r.Role, r.ID} {
		size += writtenSize(text)
	}
	for _, group := range r.Groups {
		size += writtenSize(group)
	}
	return size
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

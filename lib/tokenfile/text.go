package tokenfile

import (
	"strings"
	"unicode"

	"github.com/juju/errors"
	utf "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const byteOrderMark = "\ufeff"

// decode reads data as UTF-8, or as what its byte-order mark says. Bytes that
// are not UTF-8 stay as they are, and cost only their own line.
func decode(data string) (string, error) {
	text, _, err := transform.String(utf.BOMOverride(transform.Nop), data)
	return text, errors.Annotate(err, "cannot decode the text; save the file as UTF-8")
}

// withLF returns text with LF in place of any other line end.
func withLF(text string) string {
	const dosEndOfFile = "\x1a"
	text = strings.ReplaceAll(strings.TrimSuffix(text, dosEndOfFile), "\r\n", "\n")
	return strings.ReplaceAll(text, "\r", "\n")
}

// trim removes spaces from both ends of s, and the invisible characters that
// come with pasted text.
func trim(s string) string {
	if s == "" || isGraphicASCII(s[0]) && isGraphicASCII(s[len(s)-1]) {
		return s
	}
	return strings.TrimFunc(s, isBlank)
}

func isBlank(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' || r == '\u200b' }

func isGraphicASCII(c byte) bool { return ' ' < c && c <= '~' }

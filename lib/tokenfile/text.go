package tokenfile

import (
	"strings"
	"unicode"

	"golang.org/x/text/encoding"
	utf "golang.org/x/text/encoding/unicode"
)

const byteOrderMark = "\ufeff"

// decodeText returns data as text in which every line ends in LF, and whether
// it was UTF-16. Bytes that are not UTF-8 are left for their line to deal with.
func decodeText(data string) (text string, wasUTF16 bool) {
	if wide := utf16Encoding(data); wide != nil {
		if decoded, err := wide.NewDecoder().String(data); err == nil {
			data, wasUTF16 = decoded, true
		}
	}
	const dosEndOfFile = "\x1a"
	text = strings.TrimSuffix(data, dosEndOfFile)
	text = strings.ReplaceAll(text, "\r\n", "\n")
	return strings.ReplaceAll(text, "\r", "\n"), wasUTF16
}

// utf16Encoding recognises UTF-16 by its byte-order mark, or by the zero bytes
// of two ASCII characters.
func utf16Encoding(data string) encoding.Encoding {
	zeroesAt := func(i int) bool {
		return len(data) >= 4 && data[i] == 0 && data[i+2] == 0 && data[1-i] != 0 && data[3-i] != 0
	}
	switch {
	case strings.HasPrefix(data, "\xff\xfe"), zeroesAt(1):
		return utf.UTF16(utf.LittleEndian, utf.IgnoreBOM)
	case strings.HasPrefix(data, "\xfe\xff"), zeroesAt(0):
		return utf.UTF16(utf.BigEndian, utf.IgnoreBOM)
	}
	return nil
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

package options

import (
	"strings"
	"testing"
	"unicode"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestExtraArgsKeepTheirValues(t *testing.T) {
	for text, want := range map[string]Args{
		" \n":                            {},
		"profiling\tv=2\nv=3 empty=":     {"profiling": {"true"}, "v": {"2", "3"}, "empty": {""}},
		"runtime_config=api/all=true,a=": {"runtime-config": {"api/all=true,a="}},
		`a=$HOME b=100% c=C:\dir`:        {"a": {"$HOME"}, "b": {"100%"}, "c": {`C:\dir`}},
		`a={"b":"c"} d=it's`:             {"a": {`{"b":"c"}`}, "d": {"it's"}},
		`a="b  c" d='e "f" \' g=""`:      {"a": {"b  c"}, "d": {`e "f" \`}, "g": {""}},
		`a="\"b\" \\ \d ${c} %i"`:        {"a": {`"b" \ \d ${c} %i`}},
		"a='b'\u00a0c=d":                 {"a": {"b"}, "c": {"d"}},
	} {
		got, err := parseArgs(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
}

func TestAnyValueCanBeQuoted(t *testing.T) {
	escape := strings.NewReplacer(`"`, `\"`, `\`, `\\`)
	values := rapid.StringOf(rapid.RuneFrom([]rune(` "'\$%=`), unicode.L, unicode.P, unicode.Zs))
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.MapOf(rapid.StringMatching(`[a-z][-a-z]*`), rapid.SliceOfN(values, 1, 2)).Draw(t, "args")
		var text string
		for key, repeats := range want {
			for _, value := range repeats {
				text += key + `="` + escape.Replace(value) + `" `
			}
		}
		got, err := parseArgs(text)
		require.NoError(t, err)
		assert.Equal(t, Args(want), got)
	})
}

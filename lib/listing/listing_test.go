package listing_test

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"
	"pgregory.net/rapid"

	"github.com/muster-charm/muster/lib/listing"
)

var (
	issued  = time.Date(2026, 1, 2, 4, 4, 5, 0, time.FixedZone("", 3600))
	entries = []listing.Entry{
		{
			Holder: "vm/0", Application: "vm", Role: "kubelet", User: "system:node:a", Groups: []string{"system:nodes", "muster:nodes:vm"},
			TokenID: "0123456789ab", State: "active", Issued: issued, LastUsed: issued.Add(time.Hour),
		},
		{Holder: "ann", Role: "user", User: "ann", TokenID: "123456789012", State: "expired", Issued: issued, Expires: issued.Add(time.Hour), Note: "on call"},
	}
)

func render(t *testing.T, entries []listing.Entry, format listing.Format) string {
	t.Helper()
	out, err := listing.Identities.Render(entries, format)
	require.NoError(t, err)
	return out
}

func unlimited(t *testing.T, entries []listing.Entry) string {
	t.Helper()
	var out strings.Builder
	require.NoError(t, listing.Identities.Write(&out, slices.Values(entries), listing.Table))
	return out.String()
}

func TestAnyTextFitsATableAndComesBackFromJSONAndYAML(t *testing.T) {
	text := rapid.OneOf(rapid.String(), rapid.StringMatching(`[a-z, 漢]{0,300}`),
		rapid.SampledFrom([]string{"no", "null", "~", "e1", "1e3", "0x1f", "12:30", "a: b", "a #b", "2026-03-03", "- a", "<<"}))
	rapid.Check(t, func(rt *rapid.T) {
		e := listing.Entry{Holder: text.Draw(rt, "holder"), User: text.Draw(rt, "user"), Groups: []string{text.Draw(rt, "group")}}
		for line := range strings.Lines(render(t, append(entries[:2:2], e), listing.Table)) {
			assert.LessOrEqual(rt, utf8.RuneCountInString(line)+strings.Count(line, "漢"), listing.Width+1)
			assert.NotContains(rt, line, " \n")
		}
		for format, unmarshal := range map[listing.Format]func([]byte, any) error{listing.JSON: json.Unmarshal, listing.YAML: yaml.Unmarshal} {
			var rows []map[string]any
			require.NoError(rt, unmarshal([]byte(render(t, []listing.Entry{e}, format)), &rows))
			assert.Equal(rt, []any{e.Holder, e.User, []any{e.Groups[0]}}, []any{rows[0]["holder"], rows[0]["user"], rows[0]["groups"]})
		}
	})
}

func TestATableShortensNoValue(t *testing.T) {
	table := render(t, []listing.Entry{{Holder: strings.Repeat("x", 300), User: strings.Repeat("y", 300), Note: strings.Repeat("z ", 100)}}, listing.Table)
	assert.Equal(t, []int{300, 300, 100}, []int{strings.Count(table, "x"), strings.Count(table, "y"), strings.Count(table, "z")})
}

func TestTable(t *testing.T) {
	assert.Equal(t, `
HOLDER  ROLE     TOKEN-ID      STATE    ISSUED             EXPIRES            LAST-USED          USER           GROUPS                        NOTE
vm/0    kubelet  0123456789ab  active   2026-01-02T03:04Z  -                  2026-01-02T04:04Z  system:node:a  system:nodes,muster:nodes:vm  -
ann     user     123456789012  expired  2026-01-02T03:04Z  2026-01-02T04:04Z  -                  ann            -                             on call
`[1:], unlimited(t, entries))
	assert.Equal(t, `
HOLDER  ROLE     TOKEN-ID      STATE    ISSUED             EXPIRES            LAST-USED          USER
vm/0    kubelet  0123456789ab  active   2026-01-02T03:04Z  -                  2026-01-02T04:04Z  system:node:a
    groups: system:nodes,muster:nodes:vm
ann     user     123456789012  expired  2026-01-02T03:04Z  2026-01-02T04:04Z  -                  ann
    note: on call
`[1:], render(t, entries, listing.Table))
	assert.Equal(t, "HOLDER  STATE   USER\nu1      active  ann\n",
		render(t, []listing.Entry{{Holder: "u1", User: "ann", State: "active"}}, listing.Table), "empty columns are left out")
}

func TestTableStaysABlockInTheYAMLOfJujuRun(t *testing.T) {
	table := unlimited(t, append([]listing.Entry{{Holder: "x", Note: "one\ttwo\nthree\x1b[2J "}}, entries...))
	assert.Equal(t, 4, strings.Count(table, "\n"))
	assert.Contains(t, table, `"one\ttwo\nthree\x1b[2J"`)
	shown, err := yaml.Marshal(map[string]string{"identities": table})
	require.NoError(t, err)
	assert.True(t, strings.HasPrefix(string(shown), "identities: |\n"), string(shown))
}

func TestJSONAndYAMLHoldTheSameObjects(t *testing.T) {
	const want = `[
		{"holder": "vm/0", "application": "vm", "role": "kubelet", "user": "system:node:a", "groups": ["system:nodes", "muster:nodes:vm"],
		 "token-id": "0123456789ab", "state": "active", "issued": "2026-01-02T03:04:05Z", "expires": "", "last-used": "2026-01-02T04:04:05Z"},
		{"holder": "ann", "application": "", "role": "user", "user": "ann", "groups": [], "token-id": "123456789012", "state": "expired",
		 "issued": "2026-01-02T03:04:05Z", "expires": "2026-01-02T04:04:05Z", "last-used": "", "note": "on call"}]`
	assert.JSONEq(t, want, render(t, entries, listing.JSON))
	assert.YAMLEq(t, strings.ReplaceAll(want, "\t", " "), render(t, entries, listing.YAML))
	assert.Equal(t, "[]\n", render(t, nil, listing.JSON))
	assert.Equal(t, "[]\n", render(t, nil, listing.YAML))
}

func TestCSVShowsFormulasAsText(t *testing.T) {
	assert.Equal(t, `holder,application,role,user,groups,token-id,state,issued,expires,last-used,note
'@u,,,'=1+1,"'+a,b",,active,,,,\t-2
`, render(t, []listing.Entry{{Holder: "@u", User: "=1+1", Groups: []string{"+a", "b"}, State: "active", Note: "\t-2"}}, listing.CSV))
}

func TestCSVHasNoFormulaWhicheverSeparatorSplitsIt(t *testing.T) {
	out := render(t, []listing.Entry{{
		Holder: "x\t=1", User: "x;=1+1", Groups: []string{"dev;=1+1", "@a", `b; "+1`, "c|-1"}, Note: "a\x00b\n=1\r=1",
	}}, listing.CSV)
	for _, cell := range strings.FieldsFunc(out, func(r rune) bool { return strings.ContainsRune(",;|\t\r\n", r) }) {
		assert.NotRegexp(t, `^[ "]*[-=+@]`, cell)
	}
	assert.Contains(t, out, "x;'=1+1")
}

func TestNoFormatPassesOnANUL(t *testing.T) {
	for _, format := range []listing.Format{listing.Table, listing.JSON, listing.YAML, listing.CSV} {
		assert.NotContains(t, render(t, []listing.Entry{{User: "a\x00b", Note: "c\x00d"}}, format), "\x00", format)
	}
}

func TestOneLongCellWidensNoOtherLine(t *testing.T) {
	long := listing.Entry{Holder: "x", User: strings.Repeat("u", 60_000), State: "active"}
	assert.True(t, strings.HasPrefix(render(t, append(entries[:2:2], long), listing.Table), render(t, entries, listing.Table)))
}

func TestFitKeepsTheMostRowsAndStaysWellFormed(t *testing.T) {
	many := make([]listing.Entry, 200)
	for i := range many {
		many[i] = entries[i%2]
		many[i].Holder = fmt.Sprint("vm/", i)
	}
	countWith := func(unmarshal func([]byte, any) error) func([]byte) int {
		return func(out []byte) int {
			var objects []struct{ Holder string }
			require.NoError(t, unmarshal(out, &objects))
			return len(objects)
		}
	}
	for format, countRows := range map[listing.Format]func([]byte) int{
		listing.JSON:  countWith(json.Unmarshal),
		listing.YAML:  countWith(yaml.Unmarshal),
		listing.Table: func(out []byte) int { return bytes.Count(out, []byte("\nvm/")) },
		listing.CSV: func(out []byte) int {
			records, err := csv.NewReader(bytes.NewReader(out)).ReadAll()
			require.NoError(t, err)
			return len(records) - 1
		},
	} {
		for _, limit := range []int{100, 1000, 10_000, len(render(t, many, format)) - 1, len(render(t, many, format))} {
			out, rows, err := listing.Identities.Fit(many, format, limit)
			require.NoError(t, err)
			assert.LessOrEqual(t, len(out), limit)
			assert.Equal(t, rows, countRows([]byte(out)))
			if rows < len(many) {
				assert.Greater(t, len(render(t, many[:rows+1], format)), limit, "one more %s row fits", format)
			}
		}
		_, _, err := listing.Identities.Fit(many, format, 1)
		assert.ErrorContains(t, err, "cannot fit")
	}
}

func TestParseFormat(t *testing.T) {
	for name, want := range map[string]listing.Format{"": listing.Table, "JSON": listing.JSON, " csv": listing.CSV} {
		format, err := listing.ParseFormat(name)
		require.NoError(t, err)
		assert.Equal(t, want, format)
	}
	_, err := listing.ParseFormat("xml")
	assert.EqualError(t, err, `cannot use format "xml": choose table, json, yaml or csv`)
}

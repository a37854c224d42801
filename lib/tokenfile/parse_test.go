package tokenfile_test

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/muster-charm/muster/lib/tokenfile"
)

const (
	t1 = "Zk3vQ8pLw1XbN6cRt9YhJ2mDs5GfA7eU"
	t2 = "Hn4rB7xKe2WqT9zVc6LpM1yFd8SjG3aP"
)

// expand puts long tokens where a case says T1 and T2.
var expand = strings.NewReplacer("T1", t1, "T2", t2).Replace

// identities gives each row as token|user|uid|groups.
func identities(file tokenfile.File) []string {
	var lines []string
	for _, row := range file.Rows {
		line := strings.Join([]string{row.Token.Reveal(), row.User, row.UID, strings.Join(row.Groups, "+")}, "|")
		lines = append(lines, strings.NewReplacer(t1, "T1", t2, "T2").Replace(line))
	}
	return lines
}

// problem is a Problem with only part of its cause.
type problem = tokenfile.Problem

func fault(line int, words string) problem   { return problem{Line: line, Fault: true, Cause: words} }
func warning(line int, words string) problem { return problem{Line: line, Cause: words} }

func assertProblems(t *testing.T, want, got []problem) {
	t.Helper()
	require.Len(t, got, len(want))
	for i, p := range got {
		assert.Equal(t, want[i].Line, p.Line, p.Cause)
		assert.Equal(t, want[i].Fault, p.Fault, p.Cause)
		assert.Contains(t, p.Cause, want[i].Cause)
		assert.NotContains(t, p.String(), t1)
		assert.NotContains(t, p.String(), t2)
	}
}

type readingCase struct {
	name, input string
	rows        []string
	// problems come from Parse. If checked is set, Check gives those instead.
	problems, checked []problem
}

var readingCases = []readingCase{
	{name: "quoted group", input: `T1,admin,admin,"system:masters"`, rows: []string{"T1|admin|admin|system:masters"}},
	{name: "unquoted group", input: `T1,admin,admin,system:masters`, rows: []string{"T1|admin|admin|system:masters"}},
	{name: "no groups", input: "T1,system:kube-proxy,kube-proxy", rows: []string{"T1|system:kube-proxy|kube-proxy|"}},
	{name: "final comma", input: "T1,system:kube-proxy,kube-proxy,", rows: []string{"T1|system:kube-proxy|kube-proxy|"}},
	{
		name:  "three, four and eight columns",
		input: "T1,ann,u1\nT2,bob,u2,dev\nT1x,cy,vm/0,ops,client,0123456789ab,2026-01-02T03:04:05Z,\n",
		rows:  []string{"T1|ann|u1|", "T2|bob|u2|dev", "T1x|cy|vm/0|ops"},
	},
	{name: "wider than eight columns", input: "T1,ann,u1,dev,,,,,,,remark", rows: []string{"T1|ann|u1|dev"}},
	{
		name: "spaces after commas", input: `T1, ann, u1, "dev, ops"`, rows: []string{"T1|ann|u1|dev+ops"},
		checked: []problem{warning(1, "would refuse the file")},
	},
	{
		name: "spaces without quotes", input: "T1, ann, u1", rows: []string{"T1|ann|u1|"},
		checked: []problem{warning(1, "would keep the spaces")},
	},
	{
		name: "header", input: "Token,User,UID,Groups\nT1,ann,u1", rows: []string{"T1|ann|u1|"},
		checked: []problem{warning(1, "would accept its first word as a token")},
	},
	{
		name: "header in other words, and repeated", input: "Bearer Token,User Name,id\nT1,ann,u1\ntoken,user,uid",
		rows: []string{"T1|ann|u1|"}, checked: []problem{warning(1, "header"), warning(3, "header")},
	},
	{
		name: "header in another order", input: "Groups,Remark,UID,User name,Token\nsystem:masters,the boss,u1,ann,T1\n,,u2,bob,T2",
		rows: []string{"T1|ann|u1|system:masters", "T2|bob|u2|"}, problems: []problem{warning(1, "reorder them"), warning(1, "not honoured")},
	},
	{
		name: "header after a column of row numbers", input: ",token,user,uid\n0,T1,ann,u1",
		rows: []string{"T1|ann|u1|"}, problems: []problem{warning(1, "reorder them")},
	},
	{
		name: "header with no token column", input: "user,uid,groups\nann,u1,dev",
		problems: []problem{fault(1, "no token column"), fault(2, "header on line 1")},
	},
	{name: "a minted token as the uid", input: "dev,ann,muster_0123456789ab_T1", problems: []problem{fault(1, "wrong column")}},
	{
		name: "a Kubernetes name as the token", input: "system:masters,admin,admin,T1\nsystem:node:a,kubelet-0,T2",
		problems: []problem{fault(1, "wrong column"), fault(2, "wrong column")},
	},
	{
		name: "a stock token that begins with such a name", input: "system:kube-scheduler::T1,system:kube-scheduler,u1",
		rows: []string{"system:kube-scheduler::T1|system:kube-scheduler|u1|"},
	},
	{
		name: "title", input: "Cluster tokens\nT1,ann,u1", rows: []string{"T1|ann|u1|"},
		problems: []problem{warning(1, "title")},
	},
	{
		name: "title with commas", input: "Cluster tokens, staging, May 2026\nTokens,,,\nT1,ann,u1", rows: []string{"T1|ann|u1|"},
		problems: []problem{warning(1, "title"), warning(2, "title")},
	},
	{name: "text alone", input: "not a token file", problems: []problem{fault(1, "not a row")}},
	{name: "a token alone", input: "T1,ann,u1\nT2", rows: []string{"T1|ann|u1|"}, problems: []problem{fault(2, "not a row")}},
	{
		name: "the stub that 1.19 leaves", input: "# File-based authentication was removed in Charmed Kubernetes 1.19\n",
		checked: []problem{warning(1, "would refuse the file")},
	},
	{name: "row commented out", input: "#T1,ann,u1,dev", checked: []problem{warning(1, "would accept this line's token")}},
	{name: "row commented out, then quoted", input: `"#T1","ann","u1"`, checked: []problem{warning(1, "would accept this line's token")}},
	{
		name: "unquoted groups", input: "T1,ann,u1,dev,ops", rows: []string{"T1|ann|u1|dev"},
		problems: []problem{warning(1, "quote the groups")},
	},
	{
		name: "unquoted groups in eight columns", input: "T1,ann,u1,dev,ops,qa,sre,system:masters", rows: []string{"T1|ann|u1|dev"},
		problems: []problem{warning(1, "quote the groups")},
	},
	{
		name: "open quote", input: "T1,ann,u1,\"dev\nT2,bob,u2,\"ops\"\n", rows: []string{"T2|bob|u2|ops"},
		problems: []problem{fault(1, "never closed")},
	},
	{name: "stray quote", input: `T1,a"nn,u1`, problems: []problem{fault(1, "inside a cell")}},
	{name: "doubled quote", input: `T1,"a""nn",u1`, rows: []string{`T1|a"nn|u1|`}},
	{name: "curly quotes", input: "T1,ann,u1,“dev,ops”", problems: []problem{fault(1, "curly quotes")}},
	{
		name: "curly quotes in Windows-1252", input: "T1,ann,u1,\x93dev,ops\x94",
		problems: []problem{fault(1, "not UTF-8")},
	},
	{name: "two columns", input: "T1,ann", problems: []problem{fault(1, "uid column is missing")}},
	{name: "empty token", input: ",kubelet,kubelet", problems: []problem{fault(1, "token is empty")}},
	{name: "empty user", input: "T1,,u1", problems: []problem{fault(1, "user is empty")}},
	{name: "escape in a name", input: "T1,a\x1b[2Jnn,u1", problems: []problem{fault(1, "control character")}},
	{
		name: "repeated token", input: "T1,ann,u1\nT2,cy,u3\nT1,bob,u2", rows: []string{"T2|cy|u3|", "T1|bob|u2|"},
		problems: []problem{fault(1, "lines 1 and 3")},
	},
	{
		name:    "two nodes with one uid",
		input:   "T1,system:node:a,kubelet-0,system:nodes\nT2,system:node:b,kubelet-0,system:nodes",
		rows:    []string{"T1|system:node:a|kubelet-0|system:nodes", "T2|system:node:b|kubelet-0|system:nodes"},
		checked: []problem{warning(2, "two nodes share a uid, on lines 1 and 2")},
	},
	{
		name: "one node in mid-rotation", input: "T1,system:node:a,vm/0\nT2,system:node:a,vm/0",
		rows: []string{"T1|system:node:a|vm/0|", "T2|system:node:a|vm/0|"},
	},
	{name: "weak token", input: "password,ann,ann,dev", rows: []string{"password|ann|ann|dev"}, checked: []problem{warning(1, "weak")}},
	{name: "UTF-8", input: "T1,zoë,u1", rows: []string{"T1|zoë|u1|"}},
	{name: "Windows-1252", input: "T1,zo\xeb,u1\nT2,bob,u2", rows: []string{"T2|bob|u2|"}, problems: []problem{fault(1, "not UTF-8")}},
	{name: "UTF-16 with no mark", input: "a\x00,\x00b\x00,\x00c\x00", problems: []problem{fault(1, "UTF-16 with no byte-order mark")}},
	{name: "formula", input: "T1,=1+1,u1", rows: []string{"T1|=1+1|u1|"}},
	{
		name: "semicolons in a quoted token of a comma file", input: "\"T1;b;c;d\",ann,u1\nT2,bob,u2",
		rows: []string{"T1;b;c;d|ann|u1|", "T2|bob|u2|"},
	},
	{
		name: "a list of groups in a semicolon file", input: "T1;ann;u1;dev,ops,qa", rows: []string{"T1|ann|u1|dev+ops+qa"},
		checked: []problem{warning(1, "only commas")},
	},
	{
		name: "an expiry that cannot be read", input: "T1,ann,u1,dev,,,,next week\nT2,bob,u2,dev,,,,01/02/2030",
		problems: []problem{fault(1, "expires column"), fault(2, "expires column")},
	},
	{
		name: "an issue time that cannot be read", input: "T1,ann,u1,dev,user,0123456789ab,01/02/2026,\n", rows: []string{"T1|ann|u1|dev"},
		problems: []problem{warning(1, "issued column")},
	},
	{name: "zero bytes", input: ""},
	{name: "all NULs", input: strings.Repeat("\x00", 100_000), problems: []problem{fault(1, "NUL")}},
	{name: "NULs at the end", input: "T1,ann,u1\nT2,bob,u\x00\x00\x00", rows: []string{"T1|ann|u1|"}, problems: []problem{fault(2, "NUL")}},
}

func TestFilesAsPeopleHaveThem(t *testing.T) {
	for _, c := range slices.Concat(readingCases, doubtfulCases) {
		t.Run(c.name, func(t *testing.T) {
			file, err := tokenfile.Parse([]byte(expand(c.input)))
			require.NoError(t, err)
			assert.Equal(t, c.rows, identities(file))
			assertProblems(t, c.problems, file.Problems)

			checked, err := tokenfile.Check([]byte(expand(c.input)))
			require.NoError(t, err)
			assert.Equal(t, c.rows, identities(checked))
			assertProblems(t, append(c.checked, c.problems...), checked.Problems)
		})
	}
}

func TestOrdinaryVariantsReadAsTheCleanFile(t *testing.T) {
	const clean = "T1,zoë,u1,\"dev,ops\"\nT2,bob,u2\n"
	utf16 := func(order unicode.Endianness, mark unicode.BOMPolicy) string {
		text, err := unicode.UTF16(order, mark).NewEncoder().String(expand(clean))
		require.NoError(t, err)
		return text
	}
	for name, c := range map[string]struct{ input, apiServerWould string }{
		"clean":                  {clean, ""},
		"CRLF":                   {strings.ReplaceAll(clean, "\n", "\r\n"), ""},
		"CR":                     {strings.ReplaceAll(clean, "\n", "\r"), "carriage return"},
		"no final newline":       {strings.TrimSpace(clean), ""},
		"empty lines":            {"\n" + strings.ReplaceAll(clean, "\n", "\n\n"), ""},
		"a line of spaces":       {clean + " \t \n", "would refuse"},
		"a line of commas":       {",,,\n" + clean, ""},
		"UTF-8 mark":             {"\ufeff" + clean, "byte-order mark"},
		"UTF-16 LE":              {utf16(unicode.LittleEndian, unicode.UseBOM), "UTF-16"},
		"UTF-16 BE":              {utf16(unicode.BigEndian, unicode.UseBOM), "UTF-16"},
		"semicolons":             {"T1;zoë;u1;dev,ops\nT2;bob;u2;\n", "only commas"},
		"tabs":                   {"T1\tzoë\tu1\t\"dev,ops\"\nT2\tbob\tu2\t\n", "only commas"},
		"every cell quoted":      {`"T1","zoë","u1","dev,ops"` + "\n" + `"T2","bob","u2",""`, ""},
		"non-breaking spaces":    {"T1\u00a0,zoë,u1,\"dev,ops\"\nT2,bob,u2", "spaces"},
		"two files put together": {"T1,zoë,u1,\"dev,ops\"\n\ufeffT2,bob,u2", "byte-order mark"},
	} {
		t.Run(name, func(t *testing.T) {
			file, err := tokenfile.Parse([]byte(expand(c.input)))
			require.NoError(t, err)
			assert.Equal(t, []string{"T1|zoë|u1|dev+ops", "T2|bob|u2|"}, identities(file))
			assert.Empty(t, file.Problems)

			checked, err := tokenfile.Check([]byte(expand(c.input)))
			require.NoError(t, err)
			assert.Empty(t, checked.Faults())
			if c.apiServerWould == "" {
				assert.Empty(t, checked.Problems)
			} else if assert.Len(t, checked.Problems, 1) {
				assert.Contains(t, checked.Problems[0].Cause, c.apiServerWould)
			}
		})
	}
}

func TestMusterColumns(t *testing.T) {
	file, err := tokenfile.Parse([]byte(expand(
		"\nT1,system:node:a,vm/10,system:nodes,kubelet,0123456789ab,2026-01-02T03:04:05+0100,2026-02-01 00:00\nT2,ann,u1,dev,ops,qa")))
	require.NoError(t, err)
	require.Len(t, file.Rows, 2)
	assert.Equal(t, tokenfile.Row{
		Token: t1, User: "system:node:a", UID: "vm/10", Groups: []string{"system:nodes"}, Role: "kubelet", ID: "0123456789ab",
		Issued: time.Date(2026, 1, 2, 2, 4, 5, 0, time.UTC), Expires: time.Date(2026, 2, 1, 0, 0, 0, 0, time.UTC), Line: 2,
	}, file.Rows[0])
	assert.Equal(t, "vm", file.Rows[0].Application())
	assert.Empty(t, file.Rows[1].Role, "a stray group is not a role")
	assert.Empty(t, file.Rows[1].TokenID(), "a stray group is not an id")
	assert.Empty(t, file.Rows[1].Application())
}

func TestLimits(t *testing.T) {
	_, err := tokenfile.Parse([]byte(expand("T1,ann,u1\nT2,bob,") + strings.Repeat("x", tokenfile.MaxLineBytes)))
	require.EqualError(t, err, "line 2 is over the limit of 64 KiB")

	_, err = tokenfile.Parse(bytes.Repeat([]byte("\n"), tokenfile.MaxFileBytes+1))
	require.ErrorContains(t, err, "64 MiB")

	path := filepath.Join(t.TempDir(), "sparse.csv")
	require.NoError(t, os.WriteFile(path, nil, 0o600))
	require.NoError(t, os.Truncate(path, 1<<36))
	_, err = tokenfile.Read(path)
	require.EqualError(t, err, "cannot read "+path+": the file is over the limit of 64 MiB")
}

func TestReadOfAMissingFile(t *testing.T) {
	_, err := tokenfile.Read(filepath.Join(t.TempDir(), "none.csv"))
	assert.ErrorIs(t, err, fs.ErrNotExist)
}

func TestScanHandsOverTheRowsThatReadKeeps(t *testing.T) {
	path := filepath.Join(t.TempDir(), "tokens.csv")
	require.NoError(t, os.WriteFile(path, []byte(t1+",ann,1\n"+t2+",bob,2\nnot a row\n"+t1+",cy,3"), 0o600))
	want, err := tokenfile.Read(path)
	require.NoError(t, err)
	var rows []tokenfile.Row
	file, err := tokenfile.Scan(path, func(row tokenfile.Row) { rows = append(rows, row) })
	require.NoError(t, err)
	require.Len(t, rows, 3)
	assert.Empty(t, file.Rows)
	file.Rows = rows[1:] // The last takes the place of the first.
	assert.Equal(t, want, file)
}

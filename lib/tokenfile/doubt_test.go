package tokenfile_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/lib/tokenfile"
)

const adoptedTail = ",user,3f9c1a7be204,2019-01-02T03:04:05Z,"

// doubtfulCases are lines that are not what they seem.
var doubtfulCases = []readingCase{
	{
		name: "addresses before the tokens", input: "Email,Token,UID,Groups\nann@example.com,T1,u1,system:masters",
		rows: []string{"T1|ann@example.com|u1|system:masters"}, problems: []problem{warning(1, "reorder them")},
	},
	{name: "the same with no header", input: "ann@example.com,T1,u1,system:masters", problems: []problem{fault(1, "wrong column")}},
	{name: "row numbers with no header", input: "1,T1,ann,u1", problems: []problem{fault(1, "wrong column")}},
	{
		name: "password and login", input: "Password,Login,UID,Groups\nT1,ann,u1,dev",
		rows: []string{"T1|ann|u1|dev"}, checked: []problem{warning(1, "knows no header")},
	},
	{
		name: "a remark where the groups would be", input: "token,user,uid,comment\nT1,ann,u1,system:masters",
		rows: []string{"T1|ann|u1|"}, problems: []problem{warning(1, "reorder them"), warning(1, "not honoured, and limit no token: 4;")},
	},
	{
		name: "an address beside the user", input: "email,user,token,uid,disabled\na@example.com,ann,T1,u1,yes",
		rows: []string{"T1|ann|u1|"}, problems: []problem{warning(1, "reorder them"), warning(1, "limit no token: 1, 5;")},
	},
	{
		name: "a header with one known name", input: "who,token,number\nann,hunter2,u1",
		problems: []problem{fault(1, "no user column"), fault(2, "header on line 1")},
	},
	{
		name: "a header in another language", input: "Benutzer,Schlüssel,Nummer\nann,hunter2,u1",
		problems: []problem{fault(1, "no token column"), fault(2, "header on line 1")},
	},
	{
		name: "a header that cannot be decoded", input: "user,token,uid,r\xf4le\nann,hunter2,u1",
		problems: []problem{fault(1, "not UTF-8"), fault(2, "header on line 1")},
	},
	{
		name: "two token columns", input: "token,secret,user\nci,T1,ann",
		problems: []problem{fault(1, "columns 1 and 2"), fault(2, "header on line 1")},
	},
	{
		name:  "a bad header above Muster's own rows",
		input: "Cluster,East,Tokens Here\nmuster_3f9c1a7be204_T1,ann,u1,dev" + adoptedTail + "\n",
		rows:  []string{"muster_3f9c1a7be204_T1|ann|u1|dev"}, problems: []problem{fault(1, "no token column")},
	},
	{
		name: "more cells than the header", input: "groups,token,user,uid\ndev,ops,T1,ann,u1",
		problems: []problem{warning(1, "reorder them"), fault(2, "more cells than the header")},
	},
	{
		name: "a header that opens with a digit", input: "2fa,token,user,uid\nyes,T1,ann,u1",
		rows: []string{"T1|ann|u1|"}, problems: []problem{warning(1, "reorder them"), warning(1, "not honoured")},
	},
	{name: "a user called user", input: "T1,user,id,group", rows: []string{"T1|user|id|group"}},
	{name: "a short word", input: "secret,bob,1001", rows: []string{"secret|bob|1001|"}, checked: []problem{warning(1, "weak")}},
	{
		name: "a short word that was adopted", input: "secret,bob,1001," + adoptedTail + "\nT1,ann,u1\n",
		rows: []string{"secret|bob|1001|", "T1|ann|u1|"}, checked: []problem{warning(1, "weak")},
	},
	{
		name: "a phrase as the token", input: "my-very-own-admin-token,ann,u1",
		rows: []string{"my-very-own-admin-token|ann|u1|"}, checked: []problem{warning(1, "guessed")},
	},
	{
		name: "a title with three cells", input: "Tokens,production,2026\nT1,ann,u1",
		rows: []string{"T1|ann|u1|"}, problems: []problem{warning(1, "title")},
	},
	{
		name: "a total below the rows", input: "T1,ann,u1\nTotal,1,rows",
		rows: []string{"T1|ann|u1|"}, problems: []problem{fault(2, "not a row")},
	},
	{
		name: "a rule", input: "token | user | uid\n--- | --- | ---\nT1 | ann | u1", rows: []string{"T1|ann|u1|"},
		problems: []problem{fault(2, "not a row")}, checked: []problem{warning(1, "only commas")},
	},
	{name: "groups that shift the expiry", input: "T1,ann,u1,dev,ops,user,3f9c1a7be204,,2020-01-01", problems: []problem{fault(1, "shifted")}},
	{name: "an expiry after the groups", input: "T1,ann,u1,dev,2020-01-01", problems: []problem{fault(1, "shifted")}},
	{name: "a row appended to the groups", input: "T1,ann,u1,devT2,bob,u2,ops\n", problems: []problem{fault(1, "run together")}},
	{name: "a row appended to the uid", input: "T1,ann,u1T2,bob,u2\n", problems: []problem{fault(1, "run together")}},
	{
		name: "a row with semicolons among commas", input: "T1,ann,u1\nT2;cy;u3;dev,ops,qa",
		rows: []string{"T1|ann|u1|"}, problems: []problem{fault(2, "another separator")},
	},
	{name: "a row cut after its id", input: "T1,ann,u1,dev,user,3f9c1a7be204\n", problems: []problem{fault(1, "cut short")}},
	{name: "a NUL in a name", input: "T1,a\x00nn,u1", problems: []problem{fault(1, "NUL")}},
}

func importFile(t *testing.T, content string) tokenfile.File {
	t.Helper()
	path := filepath.Join(t.TempDir(), "tokens.csv")
	require.NoError(t, os.WriteFile(path, []byte(expand(content)), 0o600))
	file, err := tokenfile.ReadForImport(path)
	require.NoError(t, err)
	return file
}

func TestAnExpiryIsHonouredUnderItsHeader(t *testing.T) {
	for _, name := range []string{"expires_at", "Expiry date", "Valid until"} {
		file := importFile(t, "token,user,uid,groups,"+name+"\nT1,flo,u6,dev,2020-01-31T09:00:00Z\nT2,bob,u2,dev,soon\n")
		require.Len(t, file.Rows, 1)
		assert.Equal(t, time.Date(2020, 1, 31, 9, 0, 0, 0, time.UTC), file.Rows[0].Expires)
		assertProblems(t, []problem{fault(3, "expires column")}, file.Faults())
	}
}

func TestADateThatCannotBeConfusedIsRead(t *testing.T) {
	for _, date := range []string{"2030/01/31", "31 Jan 2030", "31-Jan-2030", `"January 31, 2030"`} {
		file := importFile(t, "token,user,expires\nT1,ann,"+date+"\n")
		require.Len(t, file.Rows, 1, date)
		assert.Equal(t, time.Date(2030, 1, 31, 0, 0, 0, 0, time.UTC), file.Rows[0].Expires)
	}
}

func TestAnImportWarnsAsCheckDoes(t *testing.T) {
	const content = "T1,di,u4,dev,ops\nhunter2,ed,u5\n"
	checked, err := tokenfile.Check([]byte(expand(content)))
	require.NoError(t, err)
	assertProblems(t, []problem{warning(1, "quote the groups"), warning(2, "guessed")}, checked.Problems)
	assert.Equal(t, checked, importFile(t, content))
}

func TestAnImportOfACutFileLosesNoExpiry(t *testing.T) {
	whole := expand("T1,ann,u1,dev" + adoptedTail + "\nT2,bob,u2,ops" + adoptedTail + "2020-01-31T09:00:00Z\n")
	require.Len(t, importFile(t, whole).Rows, 2)
	for size := strings.Index(whole, t2); size <= len(whole); size++ {
		file := importFile(t, whole[:size])
		require.NotEmpty(t, file.Rows)
		for _, row := range file.Rows[1:] {
			assert.Equal(t, 2020, row.Expires.Year(), "cut at %d", size)
		}
	}
}

func TestARowAtTheLimitsLeavesRoomForMustersColumns(t *testing.T) {
	quotes := func(n int) string { return "x" + strings.Repeat(`"`, n-1) }
	row := tokenfile.Row{
		Token: token.Value(quotes(tokenfile.MaxTokenBytes)), User: quotes(tokenfile.MaxNameBytes),
		UID: quotes(tokenfile.MaxNameBytes), Groups: []string{quotes(tokenfile.MaxGroupsBytes)},
	}
	require.NoError(t, row.Validate())
	for cause, grow := range map[string]func(*tokenfile.Row){
		"token is over": func(r *tokenfile.Row) { r.Token += "x" }, "user is over": func(r *tokenfile.Row) { r.User += "x" },
		"uid is over": func(r *tokenfile.Row) { r.UID += "x" }, "groups are over": func(r *tokenfile.Row) { r.Groups = append(r.Groups, "x") },
	} {
		larger := row
		grow(&larger)
		assert.ErrorContains(t, larger.Validate(), cause)
	}
	row.Role, row.ID, row.Issued, row.Expires = "user", "3f9c1a7be204", time.Unix(1e9, 0).UTC(), time.Unix(2e9, 0).UTC()
	assertReadsBack(t, []tokenfile.Row{row})

	groups := strings.Repeat("g", tokenfile.MaxLineBytes-200)
	file := importFile(t, "T1,ann,u1,"+groups+"\nT2,bob,u2,"+groups+adoptedTail+"\n")
	assert.Empty(t, file.Rows)
	assertProblems(t, []problem{fault(1, "16 KiB"), fault(2, "16 KiB")}, file.Problems)
}

func TestNoRowStopsTheOthersFromBeingWritten(t *testing.T) {
	sound := fleet(3)
	person := func(id int, secret token.Value, user string, groups ...string) tokenfile.Row {
		return tokenfile.Row{Token: secret, User: user, UID: user, Groups: groups, Role: "user", ID: fmt.Sprintf("a%011x", id)}
	}
	odd := []tokenfile.Row{
		person(1, "secret", "bob"), person(2, "access_token", "eve"), person(3, "Password", "Login", "Groups"),
		person(4, "---", "---"), person(5, t1, "ann", strings.Repeat("g", 60_000)),
	}
	huge := person(6, t2, "cy", strings.Repeat("g", tokenfile.MaxLineBytes-100))
	repeat := tokenfile.Row{Token: sound[0].Token, User: "eve"}

	data, omitted := tokenfile.MarshalValid(slices.Concat([]tokenfile.Row{repeat, huge}, odd, sound))
	assert.Equal(t, assertReadsBack(t, slices.Concat(odd, sound)), data)
	require.Len(t, omitted, 2)
	assert.Equal(t, huge.ID, omitted[0].ID)
	assert.ErrorContains(t, omitted[0].Cause, "64 KiB")
	assert.ErrorContains(t, omitted[1].Cause, "same token")
}

func TestProblemsPastTheLimitAreOnlyCounted(t *testing.T) {
	const lines = 3 * tokenfile.MaxProblems
	file := importFile(t, strings.Repeat("# a comment\n", lines)+strings.Repeat("x\n", lines))
	assert.Len(t, file.Faults(), tokenfile.MaxProblems, "warnings crowd out no fault")
	assert.Equal(t, []int{lines, lines, 2 * (lines - tokenfile.MaxProblems)}, []int{file.FaultCount, file.WarningCount, file.Unlisted()})
}

func TestTooManyLinesOrGroupsAreRefused(t *testing.T) {
	_, err := tokenfile.Check([]byte(strings.Repeat("x\n", 8_500_000)))
	require.EqualError(t, err, "the file is over the limit of 500000 lines")

	row := t1 + `,ann,u1,"` + strings.Repeat("g,", 7999) + "g\"\n"
	_, err = tokenfile.Parse([]byte(strings.Repeat(row, tokenfile.MaxGroups/8000+1)))
	require.EqualError(t, err, "the file is over the limit of 2000000 groups in all")

	file, err := tokenfile.Parse([]byte(row + strings.Repeat(",,,\n", 1<<20)))
	require.NoError(t, err, "a spreadsheet's empty rows do not count")
	assert.Len(t, file.Rows, 1)
}

func TestAPipeIsRefusedAtOnce(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pipe")
	require.NoError(t, syscall.Mkfifo(path, 0o600))
	_, err := tokenfile.Read(path)
	assert.EqualError(t, err, "cannot read "+path+": it is not a regular file")
}

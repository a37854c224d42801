package tokenfile_test

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/juju/errors"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/lib/tokenfile"
)

func TestMarshalWritesEightSortedColumns(t *testing.T) {
	issued := time.Date(2026, 1, 2, 4, 4, 5, 999, time.FixedZone("", 3600))
	data, err := tokenfile.Marshal([]tokenfile.Row{
		{Token: t1, User: "system:node:a", UID: "vm/0", Groups: []string{"system:nodes", "muster:nodes:vm"}, Role: "kubelet", ID: "0123456789ab", Issued: issued},
		{Token: t2, User: "ann", UID: "ann", Role: "user", ID: "ba9876543210", Issued: issued, Expires: issued.Add(time.Hour)},
	})
	require.NoError(t, err)
	assert.Equal(t, expand(`T2,ann,ann,,user,ba9876543210,2026-01-02T03:04:05Z,2026-01-02T04:04:05Z
T1,system:node:a,vm/0,"system:nodes,muster:nodes:vm",kubelet,0123456789ab,2026-01-02T03:04:05Z,
`), string(data))

	data, err = tokenfile.Marshal(nil)
	require.NoError(t, err)
	assert.Empty(t, data)
}

func TestMarshalRefusesWhatWouldBeReadAsSomethingElse(t *testing.T) {
	for cause, row := range map[string]tokenfile.Row{
		"token is empty":         {User: "ann"},
		"user is empty":          {Token: t1},
		"control character":      {Token: t1, User: "ann\n" + t2 + ",root,root,system:masters"},
		"has a comma":            {Token: t1, User: "ann", Groups: []string{"dev,system:masters"}},
		"ends with a space":      {Token: t1, User: "ann "},
		"comment":                {Token: "#" + t1, User: "ann"},
		"64 KiB":                 {Token: t1, User: strings.Repeat(`"`, 40_000), ID: "0123456789ab"},
		"outside the years":      {Token: t1, User: "ann", Expires: time.Date(12026, 1, 1, 0, 0, 0, 0, time.UTC)},
		"a role needs an id of ": {Token: t1, User: "ann", Role: "user"},
	} {
		_, err := tokenfile.Marshal([]tokenfile.Row{row})
		require.ErrorContains(t, err, cause)
		assert.ErrorIs(t, err, errors.NotValid)
		assert.NotContains(t, err.Error(), t1)
		assert.NotContains(t, err.Error(), t2)
	}
	_, err := tokenfile.Marshal([]tokenfile.Row{{Token: t1, User: "ann"}, {Token: t1, User: "bob"}})
	assert.ErrorContains(t, err, "same token")
}

// assertReadsBack holds rows to both readers of a token file.
func assertReadsBack(t require.TestingT, rows []tokenfile.Row) []byte {
	data, err := tokenfile.Marshal(rows)
	require.NoError(t, err)
	file, err := tokenfile.Parse(data)
	require.NoError(t, err)
	require.Empty(t, file.Problems)
	require.Len(t, file.Rows, len(rows))

	written := map[token.Value]tokenfile.Row{}
	for _, row := range rows {
		written[row.Token] = row
	}
	// kube-apiserver reads the file with encoding/csv, as it comes.
	records, err := csv.NewReader(bytes.NewReader(data)).ReadAll()
	require.NoError(t, err)
	require.Len(t, records, len(rows))
	for i, got := range file.Rows {
		want := written[got.Token]
		want.Line = i + 1
		require.Equal(t, want, got)
		require.Equal(t, []string{want.Token.Reveal(), want.User, want.UID, strings.Join(want.Groups, ",")}, records[i][:4])
	}
	return data
}

func TestWhateverIsWrittenReadsBackTheSame(t *testing.T) {
	text := rapid.OneOf(rapid.StringMatching(`[a-c,;|"#= :/\\.ë]{1,12}`), rapid.StringN(1, 6, -1))
	moment := rapid.Map(rapid.Int64Range(0, 4e9), func(seconds int64) time.Time {
		if seconds%3 == 0 {
			return time.Time{}
		}
		return time.Unix(seconds, 0).UTC()
	})
	anyRow := rapid.Custom(func(t *rapid.T) tokenfile.Row {
		return tokenfile.Row{
			Token: token.Value(text.Draw(t, "token")), User: text.Draw(t, "user"), UID: text.Draw(t, "uid"),
			Groups: append([]string(nil), rapid.SliceOfN(rapid.StringMatching(`[a-c;"ë]{1,4}`), 0, 3).Draw(t, "groups")...),
			Role:   rapid.SampledFrom([]string{"", "kubelet", "user"}).Draw(t, "role"),
			ID:     rapid.StringMatching(`([0-9a-f]{12})?`).Draw(t, "id"),
			Issued: moment.Draw(t, "issued"), Expires: moment.Draw(t, "expires"),
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		var rows []tokenfile.Row
		for _, row := range rapid.SliceOfDistinct(anyRow, func(r tokenfile.Row) token.Value { return r.Token }).Draw(t, "rows") {
			_, err := tokenfile.Marshal([]tokenfile.Row{row})
			if row.ID != "" && row.Validate() == nil {
				require.NoError(t, err, "a valid row can be written once it has an id")
			}
			if err == nil {
				rows = append(rows, row)
			}
		}
		data := assertReadsBack(t, rows)
		shuffled, err := tokenfile.Marshal(rapid.Permutation(rows).Draw(t, "order"))
		require.NoError(t, err)
		require.Equal(t, data, shuffled)
	})
}

func TestALargeFileReadsBackTheSame(t *testing.T) { assertReadsBack(t, fleet(1000)) }

func FuzzParse(f *testing.F) {
	for _, c := range slices.Concat(readingCases, doubtfulCases) {
		if len(c.input) < 1000 {
			f.Add([]byte(expand(c.input)))
		}
	}
	f.Add([]byte("\xff\xfea\x00;\x00b\x00;\x00c\x00"))
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := tokenfile.Check(data)
		if err != nil {
			require.ErrorContains(t, err, "limit")
			return
		}
		for _, p := range file.Problems {
			require.NotContains(t, p.Cause, t1)
			require.Positive(t, p.Line)
		}
		assertReadsBack(t, file.Rows)
	})
}

func fleet(n int) []tokenfile.Row {
	rows := make([]tokenfile.Row, n)
	for i := range rows {
		id, app := fmt.Sprintf("%012x", i), fmt.Sprint("worker-", i%10)
		rows[i] = tokenfile.Row{
			Token: token.Value("muster_" + id + "_" + t1 + t2[:11]), User: fmt.Sprint("system:node:node-", i),
			UID: fmt.Sprint(app, "/", i), Groups: []string{"system:nodes", "muster:nodes:" + app},
			Role: "kubelet", ID: id, Issued: time.Unix(1.8e9, 0).UTC(),
		}
	}
	return rows
}

func BenchmarkMarshal(b *testing.B) {
	rows := fleet(15_000)
	b.ReportAllocs()
	for b.Loop() {
		_, err := tokenfile.Marshal(rows)
		require.NoError(b, err)
	}
}

func BenchmarkParse(b *testing.B) {
	data, err := tokenfile.Marshal(fleet(15_000))
	require.NoError(b, err)
	b.ReportAllocs()
	for b.Loop() {
		_, err := tokenfile.Parse(data)
		require.NoError(b, err)
	}
}

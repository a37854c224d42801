package audit_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/muster-charm/muster/lib/audit"
	"github.com/muster-charm/muster/lib/identity"
)

var epoch = time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)

// oldLine is as the first release wrote it.
const oldLine = `{"time":"2029-01-01T00:00:00Z","generation":%d,"event":"issued","token-id":"00000000000%[1]d","holder":"ann","role":"user","reason":"created"}` + "\n"

// revocation is a generation with two lines.
func revocation(generation uint64, reason string) audit.News {
	return audit.News{Served: generation - 1, Generation: generation, Lineage: "first", Changed: epoch, Events: []identity.Event{{
		Time: epoch, Generation: generation, Action: identity.Revoked, Holder: "vm/0", Reason: reason,
		Tokens: []identity.Mention{{ID: "0123456789ab", Role: identity.Kubelet}, {ID: "ba9876543210", Role: identity.Proxy}},
	}}}
}

// trail has room for some twenty lines in each of four files.
type trail struct {
	audit.Trail
	t *testing.T
}

func newTrail(t *testing.T) trail {
	return trail{audit.Trail{Path: filepath.Join(t.TempDir(), "audit.jsonl"), MaxBytes: 5000, Backups: 3}, t}
}

// log appends generations, as a unit does that joined at the first if its trail is empty.
func (tr trail) log(first, last uint64) (head audit.Hash) {
	for generation := first; generation <= last; generation++ {
		news := revocation(generation, "test")
		if generation == first && tr.Source().Empty() {
			news.Served = 0
		}
		var err error
		head, err = tr.Append(news)
		require.NoError(tr.t, err)
	}
	return head
}

func (tr trail) check() (audit.Verdict, []audit.Line) { return check(tr.t, tr.Source()) }

func check(t *testing.T, source audit.Source) (verdict audit.Verdict, lines []audit.Line) {
	verdict, err := source.Check("", nil, func(l audit.Line) { lines = append(lines, l) })
	require.NoError(t, err)
	return verdict, lines
}

func (tr trail) requireIntact() []audit.Line {
	tr.t.Helper()
	verdict, lines := tr.check()
	require.Empty(tr.t, slices.Concat(verdict.Faults, verdict.Doubts, verdict.Gaps()))
	return lines
}

func (tr trail) faults() string {
	verdict, _ := tr.check()
	return strings.Join(verdict.Faults, "\n")
}

func (tr trail) headFile() string { return filepath.Join(filepath.Dir(tr.Path), audit.HeadFile) }

func (tr trail) read(path string) string {
	data, err := os.ReadFile(path)
	require.NoError(tr.t, err)
	return string(data)
}

func (tr trail) write(path, text string) {
	require.NoError(tr.t, os.WriteFile(path, []byte(text), 0o600))
}

func (tr trail) edit(path string, change func([]string) []string) {
	tr.write(path, strings.Join(change(slices.Collect(strings.Lines(tr.read(path)))), ""))
}

func without(i int) func([]string) []string {
	return func(lines []string) []string {
		at := (i + len(lines)) % len(lines)
		return slices.Delete(lines, at, at+1)
	}
}

func TestEachTokenGetsOneLine(t *testing.T) {
	tr := newTrail(t)
	news := revocation(1, "lost\n\"laptop\"")
	news.Events[0].Task = identity.Task{Name: "revoke-tokens", ID: "12"}
	news.Events[0].Tokens[0] = identity.Mention{ID: "0123456789ab", Role: identity.Kubelet, User: "system:node:a", Groups: []string{"system:nodes"}, Expires: epoch}
	head, err := tr.Append(news)
	require.NoError(t, err)
	assert.Regexp(t, `^\Q{"time":"2030-01-02T03:04:05Z","generation":1,"event":"revoked","token-id":"0123456789ab","holder":"vm/0","role":"kubelet",`+
		`"reason":"lost\n\"laptop\"","user":"system:node:a","groups":["system:nodes"],"expires":"2030-01-02T03:04:05Z","action":"revoke-tokens","action-id":"12",\E`+
		`"prev":"\w{32}","hash":"\w{32}"}\n.*"hash":"`+string(head)+`"}\n$`, tr.read(tr.Path))
	info, err := os.Stat(tr.Path)
	require.NoError(t, err)
	assert.EqualValues(t, 0o600, info.Mode().Perm())
}

func TestAnyTextComesBackAsItWasLogged(t *testing.T) {
	tr, text := newTrail(t), rapid.OneOf(rapid.String(), rapid.StringMatching(`[a-z ,:\[\]{}<]*`), rapid.Just(`","resumes":"`+strings.Repeat("0", 32)))
	news := audit.News{Generation: 1}
	for seed := range 300 {
		e := revocation(1, text.Example(4*seed)).Events[0]
		e.Task.ID, e.Tokens[0].Groups = text.Example(4*seed+1), []string{text.Example(4*seed + 2), text.Example(4*seed + 3)}
		news.Events = append(news.Events, e)
	}
	_, err := tr.Append(news)
	require.NoError(t, err)
	assert.Equal(t, audit.Lines(news.Events), tr.requireIntact())
}

func TestTrailRotatesBySizeAndKeepsTheNewest(t *testing.T) {
	tr := newTrail(t)
	tr.write(tr.Path, fmt.Sprintf(oldLine, 1))
	for generation := uint64(2); generation < 70; generation++ {
		tr.log(generation, generation)
		lines := tr.requireIntact()
		require.Equal(t, generation, lines[len(lines)-1].Generation)
	}
	assert.InDelta(t, 75, len(tr.requireIntact()), 15)
	assert.NoFileExists(t, tr.Path+".4")

	require.NoError(t, os.Remove(tr.Path+".3"))
	assert.Contains(t, tr.faults(), "audit.jsonl.2:1 is not the oldest line")
}

func TestEveryRemovedOrAlteredLineIsDetectedForGood(t *testing.T) {
	alter := func(i int, from, to string) func([]string) []string {
		return func(lines []string) []string {
			lines[i] = strings.Replace(lines[i], from, to, 1)
			return lines
		}
	}
	// The trail has three lines of the first release, and then six.
	for name, test := range map[string]struct {
		change func([]string) []string
		fault  string
	}{
		"oldest removed":  {without(0), "audit.jsonl:1 is not the oldest line"},
		"old one removed": {without(1), "one of the 2 lines before "},
		"old one altered": {alter(2, "ann", "bob"), "one of the 3 lines before "},
		"removed":         {without(5), "lines were removed or moved before "},
		"newest removed":  {without(-1), "the newest lines were removed"},
		"all removed":     {func([]string) []string { return nil }, "every line of the trail is missing"},
		"altered":         {alter(5, "vm/0", "vm/1"), "audit.jsonl:6 was altered"},
		"newest altered":  {alter(8, "test", "tent"), "audit.jsonl:9 was altered"},
		"hash taken off":  {alter(8, `"hash"`, `"hush"`), "audit.jsonl:9 has no hash"},
		"garbled":         {alter(4, "{", ""), "audit.jsonl:5 is not a line"},
		"overlong":        {alter(4, "test", strings.Repeat("x", 3<<20)), "audit.jsonl:5 is not a line"},
		"added":           {func(l []string) []string { return append(l, fmt.Sprintf(oldLine, 9)) }, "audit.jsonl:10 has no hash"},
		"swapped":         {func(l []string) []string { l[4], l[5] = l[5], l[4]; return l }, "removed or moved"},
	} {
		t.Run(name, func(t *testing.T) {
			tr := newTrail(t)
			tr.write(tr.Path, fmt.Sprintf(oldLine, 1)+fmt.Sprintf(oldLine, 2)+fmt.Sprintf(oldLine, 3))
			tr.log(4, 6)
			require.Len(t, tr.requireIntact(), 9)
			tr.edit(tr.Path, test.change)
			assert.Contains(t, tr.faults(), test.fault)
			tr.log(7, 8)
			assert.NotEmpty(t, tr.faults())
		})
	}
}

func TestALostHeadHidesNothing(t *testing.T) {
	tr := newTrail(t)
	tr.log(1, 3)
	tr.edit(tr.Path, without(-1))
	require.NoError(t, os.Remove(tr.headFile()))
	assert.Contains(t, tr.faults(), "audit-head.json is missing")
	tr.log(4, 4)
	assert.Contains(t, tr.faults(), "lines were removed")
}

func TestARewrittenTrailLacksAHeadThatWasNoted(t *testing.T) {
	honest, forged := newTrail(t), newTrail(t)
	noted := honest.log(1, 3)
	honest.log(4, 5)
	forged.log(2, 5)
	forged.requireIntact()
	for tr, faults := range map[trail]int{honest: 0, forged: 1} {
		verdict, err := tr.Source().Check(noted, nil, func(audit.Line) {})
		require.NoError(t, err)
		assert.Len(t, verdict.Faults, faults)
	}
}

func TestANotedHeadVouchesForACopyButNotForAForgedJoint(t *testing.T) {
	donor, heir := newTrail(t), newTrail(t)
	donor.log(1, 4)
	heir.log(4, 4)
	heir.copyFrom(donor)
	noted := heir.log(5, 5)
	faults := func() string {
		verdict, err := heir.Source().Check(noted, nil, func(audit.Line) {})
		require.NoError(t, err)
		return strings.Join(verdict.Faults, "")
	}
	assert.Empty(t, faults())

	heir.edit(heir.Path, func(lines []string) []string {
		var removed struct{ Prev, Hash string }
		require.NoError(t, json.Unmarshal([]byte(lines[2]), &removed))
		joint := fmt.Sprintf(`{"time":"2030-01-02T03:04:05Z","event":"copied","resumes":%q,"prev":%q`, removed.Hash, removed.Prev)
		sum := sha256.Sum256([]byte(joint))
		lines[2] = fmt.Sprintf(`%s,"hash":"%x"}`+"\n", joint, sum[:16])
		return lines
	})
	assert.Contains(t, faults(), "vouches for nothing before "+heir.Path+":3")
}

func TestACrashBreaksNoChainAndLosesNoLine(t *testing.T) {
	for name, kept := range map[string]int{"before the head is saved": 0, "in the middle of a line": 40} {
		for _, before := range []uint64{0, 2} {
			t.Run(fmt.Sprint(name, before), func(t *testing.T) {
				tr := newTrail(t)
				_, err := tr.Append(audit.News{Uncounted: true})
				require.NoError(t, err)
				tr.log(1, before)
				head := tr.read(tr.headFile())
				tr.log(before+1, before+1)
				tr.write(tr.headFile(), head)
				text := tr.read(tr.Path)
				tr.write(tr.Path, text[:len(text)-kept])

				tr.log(before+1, before+2)
				lines := tr.requireIntact()
				assert.Equal(t, audit.Lines(slices.Concat(revocation(before+1, "test").Events, revocation(before+2, "test").Events)), lines[len(lines)-4:])
			})
		}
	}
	tr := newTrail(t)
	tr.log(1, 2)
	tr.log(2, 2)
	assert.Len(t, tr.requireIntact(), 4, "a generation that is logged is not logged again")
}

func TestATrailSaysWhatItHasMissed(t *testing.T) {
	restored, behind := revocation(2, "test"), revocation(9, "test")
	backup, backdated := revocation(2, "test"), revocation(9, "test")
	backup.Changed = epoch.Add(time.Hour)
	backdated.Events = append(backdated.Events, revocation(9, "earlier").Events...)
	slices.Reverse(backdated.Events)
	restored.Lineage, restored.Changed = "second", epoch.Add(time.Hour)
	behind.Served, behind.Events[0].Forgotten = 2, 7
	for want, test := range map[string]struct {
		logged uint64
		news   audit.News
	}{
		"too far behind to log all of generations 3 to 7": {2, behind},
		"could not log generations 3 to 8":                {2, revocation(9, "test")},
		"as in a restore":                                 {5, backup},
		"generations 2 to 8":                              {1, backdated},
		"another ledger":                                  {5, restored},
		"earlier lines are gone":                          {0, revocation(9, "test")},
	} {
		tr := newTrail(t)
		tr.log(1, test.logged)
		test.news.Events[len(test.news.Events)-1].Time = epoch.Add(time.Hour)
		_, err := tr.Append(test.news)
		require.NoError(t, err)
		verdict, _ := tr.check()
		assert.Empty(t, verdict.Faults)
		assert.Contains(t, strings.Join(verdict.Gaps(), ""), want)
		assert.Equal(t, epoch.Add(time.Hour), verdict.Since)
	}
}

func TestCopiesAreReadInAnyOrderAndAsSSHLeavesThem(t *testing.T) {
	tr := newTrail(t)
	tr.log(1, 25)
	want := tr.requireIntact()
	files, err := filepath.Glob(filepath.Join(filepath.Dir(tr.Path), "*"))
	require.NoError(t, err)
	tr.write(tr.Path, "\ufeff"+strings.ReplaceAll(tr.read(tr.Path), "\n", "\r\n")+"\r\n")
	checkCopies := func(files ...string) (audit.Verdict, []audit.Line) {
		source, err := audit.Copies(files)
		require.NoError(t, err)
		return check(t, source)
	}
	verdict, lines := checkCopies(files...)
	assert.Equal(t, want, lines)
	assert.Empty(t, slices.Concat(verdict.Faults, verdict.Doubts))

	verdict, _ = checkCopies(tr.Path, tr.Path+".1")
	assert.Empty(t, verdict.Faults)
	assert.Contains(t, verdict.Doubts[0], "lines removed from either end cannot be detected")
	verdict, _ = checkCopies(tr.Path, tr.Path+".2")
	assert.Contains(t, verdict.Faults[0], "lines were removed")
}

// copyFrom fetches all that the donor has of earlier times.
func (tr trail) copyFrom(donor trail) {
	for more := true; more; {
		extent, err := tr.Extent()
		require.NoError(tr.t, err)
		if extent.Full {
			return
		}
		piece, err := donor.PieceBefore(extent.Oldest)
		require.NoError(tr.t, err)
		require.NoError(tr.t, tr.Prepend(piece, "cp/0", epoch))
		more = piece.More
	}
}

func TestATrailIsHandedOnFromUnitToUnit(t *testing.T) {
	donor := newTrail(t)
	donor.write(donor.Path, fmt.Sprintf(oldLine, 1)+fmt.Sprintf(oldLine, 2))
	donor.log(3, 9)
	for generation := uint64(10); generation < 70; generation += 6 {
		heir := newTrail(t)
		donor.log(generation, generation+2)
		heir.log(generation+1, generation+2)
		heir.copyFrom(donor)
		want, got := donor.requireIntact(), heir.requireIntact()
		if extent, _ := heir.Extent(); extent.Full {
			require.FileExists(t, heir.Path+".3")
			want = want[len(want)-len(got):]
		}
		require.Equal(t, want, got)
		heir.log(generation+3, generation+5)
		donor = heir
	}
	assert.FileExists(t, donor.Path+".3")
}

func TestDamageIsHandedOnToo(t *testing.T) {
	for removed := range 16 {
		donor, heir := newTrail(t), newTrail(t)
		donor.log(1, 9)
		heir.log(9, 9)
		donor.edit(donor.Path, without(removed))
		heir.copyFrom(donor)
		assert.NotEmpty(t, heir.faults(), "line %d", removed+1)
	}
}

func TestADamagedPieceChangesNothing(t *testing.T) {
	donor, heir := newTrail(t), newTrail(t)
	donor.log(1, 3)
	heir.log(3, 3)
	piece, err := donor.PieceBefore(audit.Mark{Generation: 3})
	require.NoError(t, err)
	piece.Packed = piece.Packed[:len(piece.Packed)-5]
	assert.EqualError(t, heir.Prepend(piece, "cp/0", epoch), "cannot copy the audit trail from cp/0: what it sent is damaged")
	assert.Len(t, heir.requireIntact(), 2)
}

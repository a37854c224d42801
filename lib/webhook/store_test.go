package webhook_test

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/lib/tokenfile"
	"github.com/muster-charm/muster/lib/webhook"
)

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// unit is the files of one control-plane unit, and its clock.
type unit struct {
	t testing.TB
	webhook.StoreConfig
	now        time.Time
	generation uint64
	revoked    []token.Hash
}

func newUnit(t testing.TB) *unit {
	dir := t.TempDir()
	u := &unit{t: t, now: epoch}
	u.StoreConfig = webhook.StoreConfig{
		TokenFile: filepath.Join(dir, "known_tokens.csv"), GuardFile: filepath.Join(dir, "guard.json"),
		UsageFile: filepath.Join(dir, "usage.json"), Now: func() time.Time { return u.now },
	}
	return u
}

func (u *unit) store() *webhook.Store { return webhook.NewStore(u.StoreConfig) }

func (u *unit) write(path string, data []byte) {
	require.NoError(u.t, host.WriteAtomic(path, data, 0o600))
}

// guard writes a guard in which the rows that have an id are live.
func (u *unit) guard(rows ...tokenfile.Row) {
	u.generation++
	guard := webhook.Guard{Generation: u.generation, Revoked: u.revoked}
	for _, row := range rows {
		if row.ID != "" {
			guard.Live = append(guard.Live, webhook.LiveToken{ID: row.ID, State: "active"})
		}
	}
	u.write(u.GuardFile, guard.Marshal())
}

// file writes the token file, and returns its content.
func (u *unit) file(rows ...tokenfile.Row) []byte {
	data, err := tokenfile.Marshal(rows)
	require.NoError(u.t, err)
	u.write(u.TokenFile, data)
	return data
}

// project writes both files, as a hook does.
func (u *unit) project(rows ...tokenfile.Row) []byte {
	u.guard(rows...)
	return u.file(rows...)
}

func kubelet(t testing.TB, uid, node string) tokenfile.Row {
	tok, err := token.Mint(rand.Reader)
	require.NoError(t, err)
	return tokenfile.Row{
		Token: tok, User: "system:node:" + node, UID: uid, Groups: []string{"system:nodes"},
		Role: "kubelet", ID: tok.ID(), Issued: epoch,
	}
}

func byHand(name string) tokenfile.Row {
	return tokenfile.Row{Token: token.Value(rand.Text()), User: name, UID: name, Groups: []string{"dev"}}
}

func adopted(row tokenfile.Row, id string) tokenfile.Row {
	row.Role, row.ID, row.Issued = "user", id, epoch
	return row
}

func assertAccepts(t *testing.T, store *webhook.Store, rows ...tokenfile.Row) {
	t.Helper()
	for _, row := range rows {
		identity, ok := store.Authenticate(row.Token)
		assert.True(t, ok, "%s is accepted", row.User)
		assert.Equal(t, webhook.Identity{User: row.User, UID: row.UID, Groups: row.Groups, TokenID: row.ID}, identity)
	}
}

func assertRefuses(t *testing.T, store *webhook.Store, rows ...tokenfile.Row) {
	t.Helper()
	for _, row := range rows {
		identity, ok := store.Authenticate(row.Token)
		assert.False(t, ok, "%s is refused", row.User)
		assert.Zero(t, identity)
	}
}

func TestTheNextReviewSeesEachWrite(t *testing.T) {
	u := newUnit(t)
	store := u.store()
	last := kubelet(t, "vm/0", "a")
	assertRefuses(t, store, last)
	// Each file has the size of the last, and may reuse its inode.
	for range 20 {
		next := kubelet(t, "vm/0", "a")
		u.project(next)
		assertAccepts(t, store, next)
		assertRefuses(t, store, last)
		last = next
	}
}

func TestARewriteInPlaceIsSeen(t *testing.T) {
	u := newUnit(t)
	store := u.store()
	for _, name := range []string{"ann", "bob", "cyd", "dee"} {
		require.NoError(t, os.WriteFile(u.TokenFile, []byte("s3cret,"+name+",u1"), 0o600))
		identity, _ := store.Authenticate("s3cret")
		assert.Equal(t, name, identity.User)
	}
}

func TestOnlyTheWholeTokenAuthenticates(t *testing.T) {
	u, row := newUnit(t), kubelet(t, "vm/0", "a")
	u.guard(row)
	u.write(u.TokenFile, slices.Concat([]byte("token,user,uid\n,kubelet,kubelet\n#old,ann,u1\n"), u.file(row)))
	store := u.store()
	assertAccepts(t, store, row)
	for _, wrong := range []token.Value{"", "token", "#old", "old", row.Token[:len(row.Token)-1], row.Token + " ", token.Value(row.ID)} {
		assertRefuses(t, store, tokenfile.Row{Token: wrong})
	}
}

func TestTheGuardAloneRevokes(t *testing.T) {
	u, stays, goes := newUnit(t), kubelet(t, "vm/0", "a"), kubelet(t, "vm/1", "b")
	u.project(stays, goes)
	store := u.store()
	assertAccepts(t, store, goes)
	u.guard(stays) // The hook is killed before it writes the token file.
	assertAccepts(t, store, stays)
	assertRefuses(t, store, goes)
}

func TestARestoredFileRevivesNothingAndLosesNothing(t *testing.T) {
	u := newUnit(t)
	stays, minted, newer := kubelet(t, "vm/0", "a"), kubelet(t, "vm/1", "b"), kubelet(t, "vm/2", "c")
	foreign, withID, manual := byHand("ann"), adopted(byHand("bob"), "0123456789ab"), byHand("cy")
	stripped := kubelet(t, "vm/3", "d")
	stripped.Role, stripped.ID = "", ""
	backup := u.file(stays, minted, foreign, withID, manual, stripped)

	u.revoked = []token.Hash{foreign.Token.Hash()}
	u.project(stays, newer)
	running := u.store()
	assertAccepts(t, running, newer)

	u.write(u.TokenFile, backup)
	assertAccepts(t, running, newer)
	for _, store := range []*webhook.Store{running, u.store()} {
		assertAccepts(t, store, stays, manual)
		assertRefuses(t, store, minted, foreign, withID, stripped)
	}
}

func TestAStaleRowDoesNotUndoAnExpiry(t *testing.T) {
	u, row, other := newUnit(t), kubelet(t, "vm/0", "a"), kubelet(t, "vm/1", "b")
	backup := u.project(row)
	row.Expires = epoch
	u.project(row, other)
	store := u.store()
	assertRefuses(t, store, row)
	u.write(u.TokenFile, backup)
	assertRefuses(t, store, row)
}

func TestADamagedFileLeavesTheLastGoodCopy(t *testing.T) {
	for name, damage := range map[string]func(*unit) error{
		"deleted":    func(u *unit) error { return os.Remove(u.TokenFile) },
		"zero bytes": func(u *unit) error { return os.Truncate(u.TokenFile, 0) },
		"NULs":       func(u *unit) error { return os.WriteFile(u.TokenFile, make([]byte, 500), 0o600) },
		"garbage":    func(u *unit) error { return os.WriteFile(u.TokenFile, []byte("<html>\n"), 0o600) },
		"too large":  func(u *unit) error { return os.Truncate(u.TokenFile, tokenfile.MaxFileBytes+1) },
	} {
		for _, mode := range []string{"guarded", "alone"} {
			t.Run(name+"/"+mode, func(t *testing.T) {
				u, row, other, manual := newUnit(t), kubelet(t, "vm/0", "a"), kubelet(t, "vm/1", "b"), byHand("ann")
				u.project(row, other, manual)
				config := u.StoreConfig
				if mode == "alone" {
					config.GuardFile = ""
				}
				store := webhook.NewStore(config)
				assertAccepts(t, store, row)
				require.NoError(t, damage(u))
				assertAccepts(t, store, row, other, manual)
				if mode == "guarded" {
					u.guard(row)
					assertRefuses(t, store, other)
				}
				u.project(row)
				assertAccepts(t, store, row)
				assertRefuses(t, store, other, manual)
			})
		}
	}
}

func TestAFileCutAnywhereChangesNoIdentity(t *testing.T) {
	t.Parallel()
	u, first, last := newUnit(t), kubelet(t, "vm/1", "a"), kubelet(t, "vm/10", "b")
	whole := u.project(first, last)
	store := u.store()
	assertAccepts(t, store, first)
	for size := len(whole); size >= len(whole)/3; size-- {
		require.NoError(t, os.Truncate(u.TokenFile, int64(size)))
		assertAccepts(t, store, first, last)
	}
}

func TestADamagedGuardLeavesTheLastGoodOne(t *testing.T) {
	u, stays, goes := newUnit(t), kubelet(t, "vm/0", "a"), kubelet(t, "vm/1", "b")
	u.guard(stays)
	u.file(stays, goes)
	store := u.store()
	assertRefuses(t, store, goes)
	for _, content := range []string{"", "{}", "null", `{"generation":9,"live":[`} {
		u.write(u.GuardFile, []byte(content))
		assertAccepts(t, store, stays)
		assertRefuses(t, store, goes)
	}
	require.NoError(t, os.Remove(u.GuardFile))
	assertRefuses(t, store, goes)
}

func TestTheLastTokenCanBeRemoved(t *testing.T) {
	u, row, manual := newUnit(t), kubelet(t, "vm/0", "a"), byHand("ann")
	u.project(row, manual)
	store := u.store()
	assertAccepts(t, store, row, manual)
	u.project()
	assertRefuses(t, store, row, manual)

	u.GuardFile = ""
	u.file(manual)
	alone := u.store()
	assertAccepts(t, alone, manual)
	u.write(u.TokenFile, []byte("# no tokens\n"))
	assertRefuses(t, alone, manual)
}

func TestExpiryNeedsNoHook(t *testing.T) {
	u, row := newUnit(t), kubelet(t, "vm/0", "a")
	row.Expires = epoch.Add(time.Hour)
	u.project(row)
	store := u.store()
	u.now = row.Expires.Add(-time.Second)
	assertAccepts(t, store, row)
	u.now = row.Expires
	assertRefuses(t, store, row)
}

func TestNodeOfFollowsTheNewestKubeletRow(t *testing.T) {
	u, old, renamed, proxy := newUnit(t), kubelet(t, "vm/0", "z"), kubelet(t, "vm/0", "b"), kubelet(t, "vm/1", "c")
	renamed.Issued, proxy.Role = epoch.Add(time.Minute), "proxy"
	u.project(old, renamed, proxy)
	node, ok := u.store().NodeOf("vm/0")
	assert.True(t, ok)
	assert.Equal(t, "b", node)
	_, ok = u.store().NodeOf("vm/1")
	assert.False(t, ok)
}

func TestUsageSurvivesARestartAndFollowsTheLiveTokens(t *testing.T) {
	u, a, b, unused := newUnit(t), kubelet(t, "vm/0", "a"), kubelet(t, "vm/1", "b"), kubelet(t, "vm/2", "c")
	u.project(a, b, unused)
	flushed := func(store *webhook.Store) map[string]webhook.Use {
		require.NoError(t, store.FlushUsage())
		uses, err := webhook.ReadUsage(u.UsageFile)
		require.NoError(t, err)
		return uses
	}
	store := u.store()
	assert.Empty(t, flushed(store))
	assert.NoFileExists(t, u.UsageFile)

	assertAccepts(t, store, a, b)
	assert.Len(t, flushed(store), 2)
	before, err := os.Stat(u.UsageFile)
	require.NoError(t, err)
	flushed(store)
	after, err := os.Stat(u.UsageFile)
	require.NoError(t, err)
	assert.True(t, os.SameFile(before, after), "nothing new, so nothing is written")

	store, u.now = u.store(), epoch.Add(time.Hour)
	assertAccepts(t, store, a)
	assert.Equal(t, map[string]webhook.Use{a.ID: {First: epoch, Last: u.now}, b.ID: {First: epoch, Last: epoch}}, flushed(store))

	u.project(a, unused)
	want := map[string]webhook.Use{a.ID: {First: epoch, Last: u.now}}
	assert.Equal(t, want, flushed(store))
	u.write(u.UsageFile, []byte("damaged"))
	assert.Equal(t, want, flushed(store))
}

func TestAFailedFlushIsTriedAgain(t *testing.T) {
	u, row := newUnit(t), kubelet(t, "vm/0", "a")
	u.project(row)
	store := u.store()
	assertAccepts(t, store, row)
	require.NoError(t, os.Mkdir(u.UsageFile, 0o700))
	require.ErrorContains(t, store.FlushUsage(), "cannot record")
	require.NoError(t, os.Remove(u.UsageFile))
	require.NoError(t, store.FlushUsage())
	uses, err := webhook.ReadUsage(u.UsageFile)
	require.NoError(t, err)
	assert.Contains(t, uses, row.ID)
}

func TestEqualGuardsGiveEqualBytes(t *testing.T) {
	guard := webhook.Guard{
		Generation: 7, Live: []webhook.LiveToken{{ID: "a", State: "pending"}, {ID: "b", State: "active", Due: epoch}},
		Revoked: []token.Hash{{1}, {2}}, Lagging: []string{"cp/1", "cp/2"},
	}
	shuffled := webhook.Guard{
		Generation: 7, Live: []webhook.LiveToken{{ID: "b", State: "active", Due: epoch.In(time.FixedZone("", 3600))}, guard.Live[0]},
		Revoked: []token.Hash{{2}, {1}}, Lagging: []string{"cp/2", "cp/1"},
	}
	assert.Equal(t, string(guard.Marshal()), string(shuffled.Marshal()))
	assert.Equal(t, "b", shuffled.Live[0].ID, "the caller's list is left alone")
	assert.Equal(t, 1, strings.Count(string(guard.Marshal()), "due"))

	u := newUnit(t)
	u.write(u.GuardFile, guard.Marshal())
	read, err := webhook.ReadGuard(u.GuardFile)
	require.NoError(t, err)
	assert.Equal(t, &guard, read)
}

package webhook_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/token"
	"github.com/muster-charm/muster/lib/tokenfile"
	"github.com/muster-charm/muster/lib/webhook"
)

func TestACutFileRevivesNoExpiredToken(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"guarded", "alone"} {
		u, first, person := newUnit(t), kubelet(t, "a/0", "a"), adopted(byHand("zed"), "0123456789ab")
		person.Expires = epoch.Add(-time.Hour)
		whole := u.project(first, person)
		if mode == "alone" {
			u.GuardFile = ""
		}
		running := u.store()
		for size := len(whole); size > strings.Index(string(whole), "\n"); size-- {
			require.NoError(t, os.Truncate(u.TokenFile, int64(size)))
			for _, store := range []*webhook.Store{running, u.store()} {
				assertRefuses(t, store, person)
				assertAccepts(t, store, first)
			}
		}
	}
}

func TestTheGuardKnowsACutRowThatHasGainedANewline(t *testing.T) {
	t.Parallel()
	u, person := newUnit(t), adopted(byHand("zed"), "0123456789ab")
	person.Expires = epoch
	whole := u.file(person)
	u.write(u.GuardFile, webhook.Guard{
		Live: []webhook.LiveToken{{ID: person.ID, State: "active", Expires: epoch}}, Adopted: []token.Hash{person.Token.Hash()},
	}.Marshal())
	for size := range len(whole) {
		require.NoError(t, os.WriteFile(u.TokenFile, append(whole[:size:size], '\n'), 0o600))
		assertRefuses(t, u.store(), person)
	}
}

func TestACutGroupIsNotGranted(t *testing.T) {
	u, row := newUnit(t), byHand("ann")
	u.GuardFile, row.Groups = "", []string{"system:masters-in-training"}
	whole := string(u.file(row))
	store := u.store()
	assertAccepts(t, store, row)
	cut, _, _ := strings.Cut(whole, "-in-training")
	for range 2 {
		u.write(u.TokenFile, []byte(cut))
		assertRefuses(t, store, row)
	}
	u.write(u.TokenFile, []byte(cut+"\n"))
	row.Groups = []string{"system:masters"}
	assertAccepts(t, store, row)
}

func TestARowAddedToAWholeFileNeedsNoNewline(t *testing.T) {
	u, row, manual := newUnit(t), kubelet(t, "vm/0", "a"), byHand("ann")
	u.write(u.TokenFile, append(u.project(row), manual.Token.Reveal()+",ann,ann,dev"...))
	assertAccepts(t, u.store(), row, manual)
}

func TestTheOnlyRowUnderATitleCanBeRemoved(t *testing.T) {
	row := byHand("ann")
	line := row.Token.Reveal() + ",ann,ann,dev\n"
	for _, title := range []string{"Cluster tokens\n", "Tokens,production,2026\n", "=====\n", "token,user,uid\n"} {
		for _, left := range []string{"", "#" + line} {
			u := newUnit(t)
			u.GuardFile = ""
			u.write(u.TokenFile, []byte(title+line))
			store := u.store()
			assertAccepts(t, store, row)
			u.write(u.TokenFile, []byte(title+left))
			assertRefuses(t, store, row, tokenfile.Row{Token: "Tokens"})
			assert.NoError(t, store.Stale())
		}
	}
}

func TestAPipeInPlaceOfAFileStopsNoAnswer(t *testing.T) {
	t.Parallel()
	u, stays, goes := newUnit(t), kubelet(t, "vm/0", "a"), kubelet(t, "vm/1", "b")
	u.project(stays, goes)
	d := u.serve()
	for _, path := range []string{u.TokenFile, d.config.ForwardFile, d.config.KeyFile} {
		require.NoError(t, syscall.Mkfifo(path+".pipe", 0o600))
		require.NoError(t, os.Rename(path+".pipe", path))
	}
	u.guard(stays)
	assert.True(t, d.review(stays.Token).Authenticated)
	assert.False(t, d.review(goes.Token).Authenticated)
	assert.False(t, d.review("unknown").Authenticated)
	code, body := d.do(http.MethodGet, d.url+"/healthz", "")
	assert.Equal(t, http.StatusServiceUnavailable, code)
	assert.Contains(t, body, "not a regular file")

	u.file(stays)
	code, _ = d.do(http.MethodGet, d.url+"/healthz", "")
	assert.Equal(t, http.StatusOK, code)
}

func TestAGuardEndsTokensWithNoLedgerAndNoTokenFile(t *testing.T) {
	u, stays, goes, person := newUnit(t), kubelet(t, "vm/0", "a"), kubelet(t, "vm/1", "b"), byHand("ann")
	u.project(stays, goes, person)
	store := u.store()
	assertAccepts(t, store, goes, person)
	require.NoError(t, os.Remove(u.TokenFile))

	guard, err := webhook.ReadGuard(u.GuardFile)
	require.NoError(t, err)
	u.write(u.GuardFile, guard.Without(webhook.NewRevocations([]string{goes.ID}, []token.Hash{person.Token.Hash()})).Marshal())
	assertRefuses(t, store, goes, person)
	assertAccepts(t, store, stays)
}

func TestEitherRevocationFileEndsATokenThatTheOtherFilesStillHave(t *testing.T) {
	for i := range 2 {
		u, stays, goes, person := newUnit(t), kubelet(t, "vm/0", "a"), kubelet(t, "vm/1", "b"), byHand("ann")
		u.RevokedFiles = []string{filepath.Join(t.TempDir(), "run", "revoked"), filepath.Join(t.TempDir(), "revoked")}
		require.NoError(t, webhook.ReserveRevocations(u.RevokedFiles[1]))
		u.project(stays, goes, person)
		store, path := u.store(), u.RevokedFiles[i]
		assertAccepts(t, store, stays, goes, person)

		require.NoError(t, webhook.NewRevocations([]string{goes.ID}, nil).AddTo(path))
		assertRefuses(t, store, goes)
		require.NoError(t, webhook.NewRevocations(nil, []token.Hash{person.Token.Hash()}).AddTo(path))
		for _, store := range []*webhook.Store{store, u.store()} {
			assertRefuses(t, store, goes, person)
			assertAccepts(t, store, stays)
		}
		require.NoError(t, os.Remove(path))
		assertRefuses(t, store, goes, person)
	}
}

func TestAReservedFileIsWrittenInPlace(t *testing.T) {
	path := filepath.Join(t.TempDir(), "revoked")
	stat := func() (st syscall.Stat_t) {
		require.NoError(t, syscall.Stat(path, &st))
		return st
	}
	listed := func() []string {
		set, err := webhook.ReadRevocations(path)
		require.NoError(t, err)
		ids, _ := set.List()
		return ids
	}
	require.NoError(t, os.WriteFile(path, []byte("aaaaaaaaaaaa\nbbbb"), 0o600)) // The last write was cut short.
	require.NoError(t, webhook.ReserveRevocations(path))
	reserved := stat()
	assert.GreaterOrEqual(t, reserved.Blocks*512, reserved.Size, "the space is taken, not only promised")

	dead := webhook.NewRevocations([]string{"cccccccccccc", "aaaaaaaaaaaa"}, nil)
	require.NoError(t, dead.AddTo(path))
	assert.Equal(t, []string{"aaaaaaaaaaaa", "cccccccccccc"}, listed())
	written := stat()
	require.NoError(t, dead.AddTo(path))
	require.NoError(t, webhook.ReserveRevocations(path))
	assert.Equal(t, written.Ctim, stat().Ctim, "nothing new, so nothing is written")

	require.NoError(t, webhook.ClearRevocations(path))
	assert.Empty(t, listed())
	assert.Equal(t, reserved.Ino, stat().Ino)
	assert.Equal(t, reserved.Size, stat().Size)
}

package control

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func newCollector(t *testing.T, dir string) *ReleaseLock {
	t.Helper()
	s := NewReleaseLock(dir)
	t.Cleanup(s.Close)
	_, err := s.Asked()
	require.NoError(t, err)
	return s
}

func shortDeadline(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	t.Cleanup(cancel)
	return ctx
}

func TestEveryCollectorMustAnswer(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "control")
	require.ErrorIs(t, Release(t.Context(), dir), ErrNobody)
	first, second := newCollector(t, dir), newCollector(t, dir)

	first.Show(Released)
	assert.ErrorIs(t, Release(shortDeadline(t), dir), ErrNoAnswer)
	second.Show(Stuck)
	assert.ErrorIs(t, Release(shortDeadline(t), dir), ErrStuck)
	second.Show(Released)
	assert.NoError(t, Release(t.Context(), dir))

	first.Show(Holding)
	assert.ErrorIs(t, Resume(shortDeadline(t), dir), ErrNoAnswer)
	second.Close()
	assert.NoError(t, Resume(t.Context(), dir))
}

func TestADeletedFolderIsMadeAgainForItsOwnerAlone(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "control")
	s := newCollector(t, dir)
	require.NoError(t, os.RemoveAll(dir))
	_, err := s.Asked()
	require.NoError(t, err)
	assert.ErrorIs(t, Release(shortDeadline(t), dir), ErrNoAnswer)
	asked, err := s.Asked()
	assert.True(t, asked, err)
	info, err := os.Stat(dir)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o700), info.Mode().Perm())
}

func TestARequestThatAStrangerCouldHaveMadeDoesNotCount(t *testing.T) {
	cases := map[string]func(dir string) (string, error){
		"other users may write": func(dir string) (string, error) { return dir, os.Chmod(dir, 0o770) },
		"is a link":             func(dir string) (string, error) { return dir + ".link/", os.Symlink(dir, dir+".link") },
	}
	if os.Geteuid() == 0 { // nobody else can give a folder away
		cases["belongs to another user"] = func(dir string) (string, error) { return dir, os.Chown(dir, 65532, 65532) }
	}
	for cause, spoil := range cases {
		dir := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(dir, requestFile), nil, 0o600))
		dir, err := spoil(dir)
		require.NoError(t, err)
		asked, err := NewReleaseLock(dir).Asked()
		assert.False(t, asked)
		assert.ErrorContains(t, err, cause)
	}
}

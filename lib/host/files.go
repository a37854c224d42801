package host

import (
	"bytes"
	"cmp"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/juju/errors"
)

// The steps of an atomic write, in order, as Host.BeforeStep sees them.
const (
	StepCreate  = "create"
	StepWrite   = "write"
	StepSync    = "sync"
	StepRename  = "rename"
	StepSyncDir = "sync-dir"
)

// Path returns where p, an absolute path on the unit, really is.
func (h *Host) Path(p string) string { return filepath.Join("/", h.Root, p) }

// Exists reports whether there is anything at p.
func (h *Host) Exists(p string) bool {
	_, err := os.Lstat(h.Path(p))
	return err == nil
}

// ReadFile returns the content of p. A missing file matches fs.ErrNotExist.
func (h *Host) ReadFile(p string) ([]byte, error) { return os.ReadFile(h.Path(p)) }

// Holds reports whether p is a regular file with exactly this content and mode.
func (h *Host) Holds(p string, data []byte, mode fs.FileMode) bool {
	return h.holds(p, bytes.NewReader(data), int64(len(data)), mode)
}

// holds compares a piece at a time, so a large file takes no memory.
func (h *Host) holds(p string, content io.Reader, size int64, mode fs.FileMode) bool {
	info, err := os.Lstat(h.Path(p))
	if err != nil || info.Mode() != mode || info.Size() != size {
		return false
	}
	file, err := os.Open(h.Path(p))
	if err != nil {
		return false
	}
	defer file.Close()
	piece := min(size, 64<<10)
	want, have := make([]byte, piece), make([]byte, piece)
	for left := size; left > 0; left -= piece {
		n := min(left, piece)
		_, wantErr := io.ReadFull(content, want[:n])
		_, haveErr := io.ReadFull(file, have[:n])
		if wantErr != nil || haveErr != nil || !bytes.Equal(want[:n], have[:n]) {
			return false
		}
	}
	return true
}

// WriteFile replaces p atomically and durably, making its parents as needed.
// It does nothing when p already has this content and mode. Under UbuntuHome,
// what it makes belongs to that directory's owner.
func (h *Host) WriteFile(p string, data []byte, mode fs.FileMode) (changed bool, err error) {
	if h.Holds(p, data, mode) {
		return false, nil
	}
	err = h.WriteFrom(p, bytes.NewReader(data), mode)
	return err == nil, err
}

// CopyFile is WriteFile with the content of source, which is a real path.
func (h *Host) CopyFile(p, source string, mode fs.FileMode) error {
	file, err := os.Open(source)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || h.holds(p, file, info.Size(), mode) {
		return err
	}
	return h.WriteFrom(p, io.NewSectionReader(file, 0, info.Size()), mode)
}

// WriteFrom is WriteFile for content too large to hold. It always writes.
func (h *Host) WriteFrom(p string, content io.Reader, mode fs.FileMode) error {
	w := writer{base: "/", path: h.Path(p), mode: mode, beforeStep: h.BeforeStep}
	if strings.HasPrefix(p, UbuntuHome+"/") {
		if info, err := os.Stat(h.Path(UbuntuHome)); err == nil {
			w.base = h.Path(UbuntuHome)
			w.owner, _ = info.Sys().(*syscall.Stat_t)
		}
	}
	return h.did(w.write(content), "wrote", "write", p)
}

// did reports a change of p, or says what could not be done.
func (h *Host) did(err error, done, do, p string) error {
	if err == nil {
		h.Changed("%s %s", done, p)
	}
	return errors.Annotatef(err, "cannot %s %s", do, p)
}

// WriteAtomic replaces the file at an absolute path atomically and durably.
func WriteAtomic(path string, data []byte, mode fs.FileMode) error {
	return WriteAtomicFrom(path, bytes.NewReader(data), mode)
}

// WriteAtomicFrom is WriteAtomic for content too large to hold.
func WriteAtomicFrom(path string, content io.Reader, mode fs.FileMode) error {
	w := writer{base: "/", path: path, mode: mode}
	return errors.Annotatef(w.write(content), "cannot write %s", path)
}

// Move durably renames a file, making the parents of its new path as needed.
func (h *Host) Move(from, to string) error {
	parent := filepath.Dir(h.Path(to))
	err := os.MkdirAll(parent, 0o755)
	if err == nil {
		err = os.Rename(h.Path(from), h.Path(to))
	}
	if err == nil {
		err = syncDir(parent)
	}
	return h.did(err, "moved "+from+" to", "write", to)
}

// Link makes p a symbolic link to target, a path on the same host. It does
// nothing when p is that link already.
func (h *Host) Link(p, target string) error {
	if old, err := os.Readlink(h.Path(p)); err == nil && old == h.Path(target) {
		return nil
	}
	temp := h.Path(p) + ".new"
	_ = os.Remove(temp)
	err := os.MkdirAll(filepath.Dir(temp), 0o755)
	if err == nil {
		err = os.Symlink(h.Path(target), temp)
	}
	if err == nil {
		err = os.Rename(temp, h.Path(p))
	}
	return h.did(err, "linked", "link", p)
}

// Glob returns the paths on the host that match pattern, which must be valid.
func (h *Host) Glob(pattern string) []string {
	matches, _ := fs.Glob(os.DirFS(h.Path("/")), strings.TrimPrefix(pattern, "/"))
	for i, match := range matches {
		matches[i] = "/" + match
	}
	return matches
}

// Remove durably deletes p, anything under it, and what a killed write of it left.
func (h *Host) Remove(p string) (changed bool, err error) {
	for _, victim := range []string{p, filepath.Join(filepath.Dir(p), tempName(p))} {
		if !h.Exists(victim) {
			continue
		}
		if err := os.RemoveAll(h.Path(victim)); err != nil {
			return changed, errors.Annotatef(err, "cannot remove %s", p)
		}
		changed = true
	}
	if !changed {
		return false, nil
	}
	return true, h.did(syncDir(filepath.Dir(h.Path(p))), "removed", "remove", p)
}

// RemoveEach is Remove for several paths. It carries on past a failure, and returns the first.
func (h *Host) RemoveEach(paths ...string) (first error) {
	for _, p := range paths {
		_, err := h.Remove(p)
		first = cmp.Or(first, err)
	}
	return first
}

// tempName is fixed, so a write that was killed leaves nothing that the next
// write or removal does not clear away.
func tempName(path string) string { return "." + filepath.Base(path) + ".new" }

// writer makes one atomic write. Everything below base is reached through an
// os.Root when base has an owner, so that the owner's links cannot lead a
// write by root anywhere else.
type writer struct {
	base, path string
	mode       fs.FileMode
	owner      *syscall.Stat_t
	beforeStep func(step, path string) error
}

func (w writer) write(content io.Reader) error {
	dir, err := w.openParent()
	if err != nil {
		return err
	}
	defer dir.Close()

	name, temp := filepath.Base(w.path), tempName(w.path)
	if err := w.fill(dir, temp, content); err != nil {
		_ = dir.Remove(temp)
		return err
	}
	if err := w.step(StepRename, func() error { return dir.Rename(temp, name) }); err != nil {
		_ = dir.Remove(temp)
		return err
	}
	return w.step(StepSyncDir, func() error { return syncDir(filepath.Dir(w.path)) })
}

func (w writer) openParent() (*os.Root, error) {
	parent := filepath.Dir(w.path)
	if w.owner == nil {
		if err := os.MkdirAll(parent, 0o755); err != nil {
			return nil, err
		}
		return os.OpenRoot(parent)
	}
	home, err := os.OpenRoot(w.base)
	if err != nil {
		return nil, err
	}
	defer home.Close()
	below := "." + strings.TrimPrefix(parent, w.base)
	if _, err := home.Lstat(below); errors.Is(err, fs.ErrNotExist) {
		if err := home.MkdirAll(below, 0o750); err != nil {
			return nil, err
		}
		if err := home.Lchown(below, int(w.owner.Uid), int(w.owner.Gid)); err != nil {
			return nil, err
		}
	}
	return home.OpenRoot(below)
}

func (w writer) fill(dir *os.Root, temp string, content io.Reader) error {
	var file *os.File
	err := w.step(StepCreate, func() (err error) {
		_ = dir.Remove(temp)
		file, err = dir.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		return err
	})
	if err != nil {
		return err
	}
	defer file.Close()
	err = w.step(StepWrite, func() error {
		if _, err := io.Copy(file, content); err != nil {
			return err
		}
		if w.owner != nil {
			if err := file.Chown(int(w.owner.Uid), int(w.owner.Gid)); err != nil {
				return err
			}
		}
		return file.Chmod(w.mode)
	})
	if err != nil {
		return err
	}
	return w.step(StepSync, file.Sync)
}

func (w writer) step(name string, do func() error) error {
	if w.beforeStep != nil {
		if err := w.beforeStep(name, w.path); err != nil {
			return err
		}
	}
	return do()
}

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}

package service

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"github.com/muster-charm/muster/lib/host"
	"github.com/muster-charm/muster/lib/sets"
)

// Contents gives the SHA-256 that each unpacked program must have, by its path.
type Contents map[string]string

// Intact reads every program, and reports whether all are as they were unpacked.
func (c Contents) Intact(h *host.Host) bool {
	for path, digest := range c {
		if programDigest(h.Path(path)) != digest {
			return false
		}
	}
	return true
}

// programDigest is empty for anything but a program that can be read and run.
func programDigest(path string) string {
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() || info.Mode()&0o100 == 0 {
		return ""
	}
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	digest := sha256.New()
	if _, err := io.Copy(digest, file); err != nil {
		return ""
	}
	return hex.EncodeToString(digest.Sum(nil))
}

// Stamp changes whenever anything writes to one of the programs, or replaces it.
// It reads none of them, which would take seconds.
func (c Contents) Stamp(h *host.Host) string {
	digest := sha256.New()
	for _, path := range sets.Sorted(c) {
		var stat unix.Stat_t
		_ = unix.Lstat(h.Path(path), &stat) // A missing file has a stamp too.
		_, _ = fmt.Fprintln(digest, path, stat.Ino, stat.Size, stat.Ctim)
	}
	return hex.EncodeToString(digest.Sum(nil))
}

// writeProgram returns the digest of what it wrote.
func writeProgram(h *host.Host, path string, content io.Reader) (string, error) {
	digest := sha256.New()
	err := h.WriteFrom(path, io.TeeReader(content, digest), 0o755)
	return hex.EncodeToString(digest.Sum(nil)), err
}

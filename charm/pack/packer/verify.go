package packer

import (
	"bytes"
	"debug/elf"
	"os"
	"path/filepath"
	"slices"

	"github.com/juju/charm/v12"
	"github.com/juju/errors"
)

// MaxSize is the most bytes that a packed charm may have.
const MaxSize = 10_000_000

// verify unpacks an archive as Juju does. Besides the library's own checks, it
// makes those that a deployment would fail later.
func verify(archive []byte) (*charm.Meta, error) {
	if len(archive) > MaxSize {
		return nil, errors.Errorf("it has %d bytes, and the limit is %d: drop a dependency", len(archive), MaxSize)
	}
	ch, err := charm.ReadCharmArchiveBytes(archive)
	if err != nil {
		return nil, err
	}
	if ch.Manifest() == nil || len(ch.Manifest().Bases) == 0 {
		return nil, errors.New("its manifest names no base")
	}
	if err := charm.CheckMeta(ch); err != nil {
		return nil, err
	}
	if err := ch.LXDProfile().ValidateConfigDevices(); err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "charm")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	if err := ch.ExpandTo(dir); err != nil {
		return nil, err
	}
	programs := []string{"dispatch", BinaryPath}
	for hook := range ch.Meta().Hooks() {
		programs = append(programs, "hooks/"+hook)
	}
	for _, program := range programs {
		if info, err := os.Stat(filepath.Join(dir, program)); err != nil || info.Mode()&0o100 == 0 {
			return nil, errors.Errorf("%s is missing or not executable", program)
		}
	}
	binary, err := os.ReadFile(filepath.Join(dir, BinaryPath))
	if err != nil {
		return nil, err
	}
	return ch.Meta(), errors.Annotate(checkStatic(binary), BinaryPath)
}

func checkStatic(binary []byte) error {
	file, err := elf.NewFile(bytes.NewReader(binary))
	switch {
	case err != nil:
		return errors.Annotate(err, "it is not a Linux program")
	case slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }):
		return errors.New("it needs shared libraries")
	case file.Section(".symtab") != nil:
		return errors.New("it is not stripped")
	}
	return nil
}

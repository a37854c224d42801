package audit

import (
	"bufio"
	"bytes"
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/juju/errors"
)

// maxLine is far above the longest line, which an adopted token's groups make.
// Anything longer is read in pieces, of which none is a line.
const maxLine = 1 << 20

// Source is the files of a trail, oldest first.
type Source struct {
	files []string
	head  head
	// headless says that there is no HeadFile, and own that there should be.
	headless, own bool
}

// Source returns the trail as it is now.
func (t Trail) Source() Source {
	h, found := t.readHead()
	return Source{files: t.files(), head: h, headless: !found, own: true}
}

func (t Trail) files() (files []string) {
	for age := t.Backups; age >= 0; age-- {
		if _, err := os.Stat(t.file(age)); !errors.Is(err, fs.ErrNotExist) {
			files = append(files, t.file(age))
		}
	}
	return files
}

// Empty reports whether there is no file.
func (s Source) Empty() bool { return len(s.files) == 0 }

// Copies returns the trail in some files, whatever their order. It uses the
// HeadFile beside them if they are all of the trail that lies there.
func Copies(paths []string) (Source, error) {
	paths = slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return filepath.Base(path) == HeadFile })
	generations := map[string]uint64{}
	for i, path := range paths {
		paths[i] = filepath.Clean(path)
		if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
			return Source{}, errors.Errorf("cannot read %s: name the trail's files, not a folder or a pipe", path)
		}
		err := Source{files: paths[i : i+1]}.Read(func(l Line) bool {
			generations[paths[i]] = l.Generation
			return false
		})
		if err != nil {
			return Source{}, err
		}
	}
	slices.SortStableFunc(paths, func(a, b string) int {
		nameA, ageA := splitAge(a)
		nameB, ageB := splitAge(b)
		if nameA == nameB {
			return cmp.Compare(ageB, ageA)
		}
		return cmp.Compare(generations[a], generations[b])
	})
	paths = slices.Compact(paths)
	if len(paths) > 0 {
		name, _ := splitAge(paths[0])
		if whole := At(name).Source(); slices.Equal(whole.files, paths) {
			whole.own = false
			return whole, nil
		}
	}
	return Source{files: paths, headless: true}, nil
}

func splitAge(path string) (string, int) {
	if age, err := strconv.Atoi(strings.TrimPrefix(filepath.Ext(path), ".")); err == nil {
		return strings.TrimSuffix(path, filepath.Ext(path)), age
	}
	return path, 0
}

// Read visits each line until visit returns false. It checks nothing, and passes over what is no line.
func (s Source) Read(visit func(Line) bool) error {
	return s.scan(func(_ place, raw []byte) bool {
		line, ok := parseLine(raw)
		return !ok || line.Event == copied || visit(line)
	})
}

// place is a line's file, and its number there.
type place struct {
	file   string
	number int
}

func (p place) String() string { return p.file + ":" + strconv.Itoa(p.number) }

// step is a line, and where the chain stands before and after it.
type step struct {
	place
	// raw is good until the next step.
	raw           []byte
	link          link
	before, after Hash
}

func (t Trail) follow(h head, visit func(step) bool) error {
	return Source{files: t.files(), head: h}.follow(visit)
}

func (s Source) follow(visit func(step) bool) error {
	var at Hash
	return s.scan(func(p place, raw []byte) bool {
		if at == "" {
			at, _ = s.head.startBefore(raw)
		}
		current := step{place: p, raw: raw, link: linkOf(raw), before: at}
		current.after = current.link.next(at, raw)
		at = current.after
		return visit(current)
	})
}

func (s Source) scan(visit func(place, []byte) bool) error {
	for _, path := range s.files {
		if more, err := scanFile(path, visit); err != nil || !more {
			return errors.Annotate(err, "cannot read the audit trail")
		}
	}
	return nil
}

// scanFile forgives what a copy through `juju ssh` or an editor adds: carriage
// returns, blank lines and a byte-order mark.
func scanFile(path string, visit func(place, []byte) bool) (more bool, err error) {
	file, err := os.Open(path)
	if err != nil {
		return false, err
	}
	defer file.Close()
	lines := bufio.NewScanner(file)
	lines.Buffer(make([]byte, 64<<10), maxLine)
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		return bufio.ScanLines(data, atEOF || len(data) == maxLine)
	})
	for number := 1; lines.Scan(); number++ {
		raw := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte("\ufeff")))
		if len(raw) > 0 && !visit(place{path, number}, raw) {
			return false, nil
		}
	}
	return true, lines.Err()
}

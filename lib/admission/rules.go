package admission

import (
	"io/fs"
	"sync"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/pools"
	"github.com/muster-charm/muster/lib/tokenfile"
)

// rulesFile is the pools file, and the last good rules that it held.
type rulesFile struct {
	path string

	mu     sync.Mutex
	loaded bool
	text   string
	rules  pools.Rules
}

// load returns the rules in force. The file is small and reviews are rare, so
// it is read each time, and parsed when its text has changed. A missing file
// has no rules. A damaged one is an error only until a good one has been read.
func (f *rulesFile) load() (pools.Rules, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.refresh(); err != nil && !f.loaded {
		return nil, errors.Annotatef(err, "cannot load %s", f.path)
	}
	return f.rules, nil
}

func (f *rulesFile) refresh() error {
	data, err := tokenfile.ReadBytes(f.path) // It refuses a pipe, which would hang every review.
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if f.loaded && string(data) == f.text {
		return nil
	}
	rules, err := pools.Parse(string(data))
	if err != nil {
		return err
	}
	f.loaded, f.text, f.rules = true, string(data), rules
	return nil
}

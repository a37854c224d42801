package webhook

import (
	"cmp"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/tokenfile"
)

// reload reads the guard and the token file, and falls back on last for what
// is damaged.
func (s *Store) reload(last *snapshot) (*snapshot, error) {
	if s.config.Reloading != nil {
		s.config.Reloading(stampOf(s.config.TokenFile).size + stampOf(s.config.GuardFile).size)
	}
	last = cmp.Or(last, &snapshot{})
	guardRead := stampOf(s.config.GuardFile)
	judge, guardErr := s.judge.look()
	file, fileErr := readRows(s.config.TokenFile, last)
	if fileErr == nil && len(file.rows) == 0 {
		fileErr = s.explainNoRows(file.File, judge, len(last.entries))
	}
	next := nextSnapshot(last, judge, file, fileErr != nil)
	// A hook that has since written both files is no damage, and brings another reload.
	if fileErr == nil && next.remembered > 0 && stampOf(s.config.GuardFile) == guardRead {
		fileErr = errors.Errorf("cannot use all of %s: it is stale or cut short; the next hook writes it again", s.config.TokenFile)
	}
	if s.config.Reloaded != nil {
		s.config.Reloaded(len(next.entries))
	}
	err := cmp.Or(fileErr, guardErr)
	s.report(next, file.File, err)
	return next, err
}

// report counts a reload and logs it, unless it fails just as the last one did.
func (s *Store) report(next *snapshot, file tokenfile.File, err error) {
	log := s.config.Log
	if err == nil {
		s.lastFailure = ""
	} else {
		if s.failedReloads.Add(1); err.Error() == s.lastFailure {
			return
		}
		s.lastFailure = err.Error()
		log.Error("keeping the last good copy", "cause", s.lastFailure)
	}
	if faults := file.Faults(); len(faults) > 0 {
		log.Warn("skipping bad lines; `muster check` lists them", "count", file.FaultCount, "first", faults[0].String())
	}
	if len(next.cut) > 0 {
		log.Warn("refusing rows that seem to be cut short; if the last row is whole, end it with a newline", "count", len(next.cut))
	}
	log.Info("serving tokens", "count", len(next.entries), "refused", len(next.dead), "generation", next.judge.generation)
}

// explainNoRows returns an error unless a file without rows is meant to be so:
// it has a title or a comment, or there was nothing to lose, or the guard agrees.
func (s *Store) explainNoRows(file tokenfile.File, judge *Judge, hadTokens int) error {
	switch {
	case file.Headed:
		return nil
	case file.FaultCount > 0:
		return errors.Errorf("cannot read %s: no line is a row", s.config.TokenFile)
	case len(judge.live) > 0, file.Blank && !judge.guarded && hadTokens > 0:
		return errors.Errorf("cannot read %s: it is empty", s.config.TokenFile)
	}
	return nil
}

func (s *Store) readJudge(last *Judge) (*Judge, error) {
	last = cmp.Or(last, NewJudge(nil))
	if s.config.GuardFile == "" {
		return last, nil
	}
	guard, err := ReadGuard(s.config.GuardFile)
	switch {
	case err != nil:
		return last, err
	case guard == nil && last.guarded:
		return last, errors.Errorf("cannot read %s: it is gone; the next hook writes it again", s.config.GuardFile)
	}
	return NewJudge(guard), nil
}

// watchRevocations keeps the last set while the file is gone or unreadable.
func watchRevocations(path string) *watched[Revocations] {
	return watch(func(last Revocations) (Revocations, error) {
		next, err := ReadRevocations(path)
		if err != nil || stampOf(path) == (stamp{}) {
			return last, err
		}
		return next, nil
	}, path)
}

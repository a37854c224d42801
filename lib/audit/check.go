package audit

import (
	"fmt"
	"time"

	"github.com/muster-charm/muster/lib/sets"
)

// maxFaults is how many faults a verdict names.
const maxFaults = 10

// Verdict is what a check has found of a trail.
type Verdict struct {
	// Faults are the first signs that a line was removed, altered or added.
	Faults []string
	// Doubts are what could not be checked.
	Doubts []string
	// Since is the time from which the trail has every event. It is zero if there is no line.
	Since time.Time
	// End is the hash of the last line.
	End Hash

	// gap is the last line that says that events are missing, if any does.
	gap Line
}

// Gaps says, in one sentence or none, whether events are missing.
func (v Verdict) Gaps() []string {
	if v.gap.Event == "" {
		return nil
	}
	return []string{fmt.Sprintf("events are missing before %s: %q", v.gap.Time.Format(time.RFC3339), v.gap.Reason)}
}

// Check visits each line, damaged or not, and then those that are yet to be
// logged. It follows the chain, which must pass through witness if that is set.
func (s Source) Check(witness Hash, unlogged []Line, visit func(Line)) (Verdict, error) {
	c := checker{Source: s, wanted: s.head.End, witness: witness, joints: map[Hash]place{}}
	err := s.follow(func(st step) bool {
		line, ok := parseLine(st.raw)
		c.check(st, ok)
		c.checkWitness(st, line)
		if ok && line.Event != copied {
			c.noteTime(line)
			visit(line)
		}
		return true
	})
	if c.witness != "" {
		c.fault("no line has the hash %s: the trail was cut short or rewritten, or that line has been rotated out", witness)
	}
	c.checkEnd()
	for _, line := range unlogged {
		c.noteTime(line)
		visit(line)
	}
	return c.Verdict, err
}

type checker struct {
	Source
	Verdict
	// wanted is the head's End, and witness a hash that was noted, until the chain reaches them.
	wanted, witness Hash
	// joints are the lines with "resumes" that no later line has named.
	joints map[Hash]place
	// oldest is the generation of the first line.
	oldest uint64
	last   step
	// chained counts the lines with a hash, and loose those since the last of them.
	chained, loose int
	// explained says that the last line's fault also breaks the link to the next.
	explained bool
}

func (c *checker) fault(format string, args ...any) {
	switch n := len(c.Faults); {
	case n < maxFaults:
		c.Faults = append(c.Faults, fmt.Sprintf(format, args...))
	case n == maxFaults:
		c.Faults = append(c.Faults, "and more")
	}
}

func (c *checker) doubt(format string, args ...any) {
	c.Doubts = append(c.Doubts, fmt.Sprintf(format, args...))
}

func (c *checker) check(s step, readable bool) {
	hasHash := s.link.hash != ""
	switch {
	case !readable:
		c.fault("%s is not a line of an audit trail", s.place)
		c.explained = true
	case hasHash && hashOf(s.link.hashed) != s.link.hash:
		c.fault("%s was altered", s.place)
		c.explained = true
	case !hasHash && c.last.link.hash != "" && c.last.link.resumes == "":
		c.fault("%s has no hash, so it was added or altered", s.place)
		c.explained = true
	case c.last.file == "" && !c.knowsOldest(s.raw):
		c.fault("%s is not the oldest line that was written: it was altered, or lines before it were removed", s.place)
		c.explained = !hasHash
	case hasHash:
		if s.link.prev != s.before && !c.explained {
			c.explainBreak(s.place)
		}
		c.explained = false
	}
	if c.loose++; hasHash {
		c.chained, c.loose, c.End = c.chained+1, 0, s.link.hash
	}
	c.last = s
	if s.after == c.wanted {
		c.wanted = ""
	}
}

// checkWitness holds that a hash vouches for what comes before a joint only if
// a line between them names that joint. Anyone can make one.
func (c *checker) checkWitness(s step, line Line) {
	switch {
	case c.witness == "":
		return
	case s.link.resumes != "":
		c.joints[s.link.hash] = s.place
	case line.Event == copied:
		delete(c.joints, Hash(line.TokenID))
	}
	if s.link.hash == c.witness {
		for _, joint := range sets.Sorted(c.joints) {
			c.fault("the hash %s vouches for nothing before %s, which was put in after it was noted", c.witness, c.joints[joint])
		}
		c.witness = ""
	}
}

func (c *checker) knowsOldest(raw []byte) bool {
	_, known := c.head.startBefore(raw)
	return known || c.head.End == ""
}

func (c *checker) explainBreak(at place) {
	switch {
	case c.chained == 0 && c.head.End == "":
		c.doubt("the %d oldest lines have no hash, and cannot be checked without %s", c.loose, HeadFile)
	case c.loose > 0:
		c.fault("one of the %d lines before %s was altered, or lines were removed there", c.loose, at)
	default:
		c.fault("lines were removed or moved before %s", at)
	}
}

func (c *checker) noteTime(line Line) {
	if line.Event == Missed {
		c.gap = line
	}
	if c.Since.IsZero() {
		c.oldest = line.Generation
	}
	// A joined node's issue is told of late, so the first line's time may be too early.
	if line.Event == Missed || line.Generation == c.oldest && c.gap.Event == "" && line.Time.After(c.Since) {
		c.Since = line.Time
	}
}

func (c *checker) checkEnd() {
	switch {
	case c.last.file == "" && (c.own && c.headless || c.head.End != ""):
		c.fault("every line of the trail is missing")
	case c.head.End != "":
		if c.wanted != "" && !c.explained {
			c.fault("the newest lines were removed or rewritten: the trail ends at %s, and should reach the hash %s", c.last.place, c.head.End)
		}
	case c.chained == 0 && c.loose > 0:
		c.doubt("the lines have no hash, as the first release wrote none, so a change to them cannot be detected")
	case c.headless && c.own:
		c.fault("%s is missing or damaged, so lines may have been removed from either end", HeadFile)
	case c.headless && c.chained > 0:
		c.doubt("without %s and every file of the trail, lines removed from either end cannot be detected", HeadFile)
	}
}

package audit

import (
	"slices"
	"strings"
	"time"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/when"
)

// Query picks lines, in an operator's words. An empty field picks all.
type Query struct {
	Since, Until string
	// Holder may also be an application.
	Holder, TokenID, Group string
}

// Filter returns the test for a line. Since and Until both count in, so the same date in each is that day.
func (q Query) Filter(now time.Time) (func(Line) bool, error) {
	var since, until when.Span
	var err error
	if q.Since != "" {
		if since, err = when.ParseTime(q.Since, now); err != nil {
			return nil, errors.Annotate(err, "cannot use since")
		}
	}
	if q.Until != "" {
		if until, err = when.ParseTime(q.Until, now); err != nil {
			return nil, errors.Annotate(err, "cannot use until")
		}
		if !since.Start.Before(until.End) {
			return nil, errors.Errorf("cannot use since and until: %s is after %s; swap them",
				since.Start.Format(time.RFC3339), until.Start.Format(time.RFC3339))
		}
	}
	holder, id, group := strings.TrimSpace(q.Holder), strings.TrimSpace(q.TokenID), strings.TrimSpace(q.Group)
	// What is done to a joined node by its name alone is logged with * for its pool.
	_, node, _ := strings.Cut(holder, "/")
	inAnyPool := "*/" + node
	return func(l Line) bool {
		return !l.Time.Before(since.Start) && (q.Until == "" || l.Time.Before(until.End)) &&
			(holder == "" || holder == l.Holder || holder == l.application() || inAnyPool == l.Holder) &&
			(id == "" || id == l.TokenID) &&
			(group == "" || slices.Contains(l.Groups, group))
	}, nil
}

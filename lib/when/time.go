package when

import (
	"regexp"
	"strings"
	"time"

	"github.com/juju/errors"
)

// Span is all that a typed time stands for: a date is a whole day, and 14:30 a
// whole minute. It has Start in it, but not End.
type Span struct{ Start, End time.Time }

var (
	dateLayouts = []string{"2006-1-2", "2006/1/2", "2 Jan 2006", "2 January 2006", "Jan 2 2006", "January 2 2006"}
	zoneLayouts = []string{"Z07:00", "Z0700", "Z07"}

	// clockTime splits a time into its date, its time of day, that one's seconds, and its zone.
	clockTime = regexp.MustCompile(`^(.+?)[T ](\d\d?:\d\d(:\d\d(?:\.\d+)?)?) ?(.*)$`)
	// shortDate is a date in figures that does not start with a whole year.
	shortDate = regexp.MustCompile(`^\d\d?[-/.]\d\d?([-/.]\d+|$|[T ]\d+:)`)
	// localZone is no zone, or a name that several zones go by.
	localZone = regexp.MustCompile(`^[A-Z ]*$`)
	digits    = regexp.MustCompile(`^\d{4,}$`)
)

// ParseTime reads a date, which is in UTC; a time with its zone, as in RFC 3339;
// "now", "today" or "yesterday"; or a duration, which counts back from now.
func ParseTime(text string, now time.Time) (Span, error) {
	text, err := trim(text)
	if err != nil {
		return Span{}, err
	}
	now = now.UTC()
	plain := strings.ToUpper(strings.ReplaceAll(text, ",", ""))
	switch plain {
	case "NOW":
		return spanAt(now, time.Second), nil
	case "TODAY":
		return spanAt(now, day), nil
	case "YESTERDAY":
		return spanAt(now.Add(-day), day), nil
	}
	if date, ok := parseDate(plain); ok {
		return spanAt(date, day), nil
	}
	if shortDate.MatchString(plain) || digits.MatchString(plain) {
		return Span{}, errors.Errorf("%q is ambiguous: write the year, the month and the day, such as 2026-03-04 for the 4th of March", text)
	}
	if match := clockTime.FindStringSubmatch(plain); match != nil {
		return parseClockTime(text, match[1], match[2], match[3] != "", match[4])
	}
	ago, err := ParseDuration(strings.TrimPrefix(strings.TrimSuffix(text, " ago"), "-"))
	switch {
	case errors.Is(err, errNoDuration):
		return Span{}, notATime(text)
	case err != nil:
		return Span{}, err
	}
	return spanAt(now.Add(-ago), time.Second), nil
}

func parseDate(text string) (time.Time, bool) {
	for _, layout := range dateLayouts {
		if date, err := time.Parse(layout, text); err == nil {
			return date, true
		}
	}
	return time.Time{}, false
}

func parseClockTime(text, dateText, clock string, hasSeconds bool, zone string) (Span, error) {
	date, ok := parseDate(dateText)
	if !ok {
		return Span{}, notATime(text)
	}
	local, layout, precision := date.Format(time.DateOnly)+"T"+clock, "2006-01-02T15:04", time.Minute
	if hasSeconds {
		layout, precision = layout+":05", time.Second
	}
	if zone == "UTC" || zone == "GMT" {
		zone = "Z"
	}
	for _, zoneLayout := range zoneLayouts {
		if at, err := time.Parse(layout+zoneLayout, local+zone); err == nil {
			return spanAt(at.UTC(), precision), nil
		}
	}
	if _, err := time.Parse(layout, local); err == nil && localZone.MatchString(zone) {
		return Span{}, errors.Errorf("%q is ambiguous without an offset from UTC: write a 24-hour time such as %[2]sZ for UTC, or %[2]s+01:00", text, local)
	}
	return Span{}, notATime(text)
}

func spanAt(t time.Time, length time.Duration) Span {
	t = t.Truncate(length)
	return Span{t, t.Add(length)}
}

func notATime(text string) error {
	return errors.Errorf("%q is not a time: write a date such as 2026-03-03, a time such as 2026-03-03T14:30:00Z, or how long ago, such as 36h", text)
}

// Package when reads times and durations as people type them. Every action,
// option and command that takes one goes through it.
package when

import (
	"fmt"
	"math/big"
	"regexp"
	"strings"
	"time"

	"github.com/juju/errors"
)

const (
	day = 24 * time.Hour
	// maxDuration keeps sums of times and durations far from overflow.
	maxDuration = 36500 * day
	// maxText is the most bytes in a time or a duration.
	maxText = 100

	errNoDuration = errors.ConstError("no duration")
)

var (
	// part is a number and its unit, at the start of what is left of a duration.
	part = regexp.MustCompile(`^(\d+(?:\.\d+)?)\s*([a-zA-Z]*)\s*`)

	week      = 7 * day
	unitSizes = map[string]time.Duration{
		"w": week, "week": week, "weeks": week,
		"d": day, "day": day, "days": day,
		"h": time.Hour, "hr": time.Hour, "hrs": time.Hour, "hour": time.Hour, "hours": time.Hour,
		"m": time.Minute, "min": time.Minute, "mins": time.Minute, "minute": time.Minute, "minutes": time.Minute,
		"s": time.Second, "sec": time.Second, "secs": time.Second, "second": time.Second, "seconds": time.Second,
	}
	calendarUnit = regexp.MustCompile(`(?i)^(mo|mon|months?|y|yrs?|years?)$`)
)

// ParseDuration reads "0", or weeks, days, hours, minutes and seconds in that
// order, such as 90d, 1h30m, 1.5h or "2 weeks".
func ParseDuration(text string) (time.Duration, error) {
	text, err := trim(text)
	if err != nil || text == "0" {
		return 0, err
	}
	notADuration := errors.WithType(
		errors.Errorf("%q is not a duration: write numbers with w, d, h, m or s, the largest first, such as 90d, 12h or 1h30m", text), errNoDuration)
	total, last := new(big.Rat), maxDuration
	for rest := text; rest != "" || last == maxDuration; {
		match := part.FindStringSubmatch(rest)
		if match == nil {
			return 0, notADuration
		}
		number, unit := match[1], match[2]
		size, known := unitSizes[strings.ToLower(unit)]
		switch {
		case number == text:
			return 0, errors.Errorf("%q is ambiguous without a unit: write %[2]sd for days, %[2]sh for hours or %[2]sm for minutes", text, number)
		case unit == "M" && last == maxDuration:
			return 0, errors.Errorf("%q is ambiguous: write %sm for minutes, and months in days, such as 30d", text, number)
		case calendarUnit.MatchString(unit):
			return 0, errors.Errorf("%q is ambiguous, as months and years differ in length: write days, such as 30d or 365d", text)
		case !known || size >= last:
			return 0, notADuration
		}
		amount, _ := new(big.Rat).SetString(number) // The pattern lets only a decimal through.
		total.Add(total, amount.Mul(amount, big.NewRat(int64(size), int64(time.Second))))
		rest, last = rest[len(match[0]):], size
	}
	switch {
	case total.Cmp(big.NewRat(int64(maxDuration), int64(time.Second))) > 0:
		return 0, errors.Errorf("%q is too long: the maximum is %s", text, FormatDuration(maxDuration))
	case !total.IsInt():
		return 0, errors.Errorf("%q has a part of a second: write whole seconds, such as 90s", text)
	}
	return time.Duration(total.Num().Int64()) * time.Second, nil
}

// trim also makes each run of white space one plain space.
func trim(text string) (string, error) {
	if len(text) > maxText {
		return "", errors.Errorf("it is over the limit of %d bytes for a time or a duration: write one such as 36h", maxText)
	}
	return strings.Join(strings.Fields(text), " "), nil
}

// FormatDuration writes d as ParseDuration reads it, dropping parts of a
// second. Anything under a second, negative durations too, is "0".
func FormatDuration(d time.Duration) string {
	if d < time.Second {
		return "0"
	}
	var text strings.Builder
	for _, unit := range []string{"d", "h", "m", "s"} {
		if size := unitSizes[unit]; d >= size {
			fmt.Fprintf(&text, "%d%s", d/size, unit)
			d %= size
		}
	}
	return text.String()
}

package options

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/juju/errors"
)

const (
	day = 24 * time.Hour
	// maxDuration keeps sums of times and durations far from overflow.
	maxDuration = 36500 * day
)

var (
	durationPattern = regexp.MustCompile(`^(?:(\d+)d)?(?:(\d+)h)?(?:(\d+)m)?(?:(\d+)s)?$`)
	durationUnits   = []struct {
		suffix string
		size   time.Duration
	}{{"d", day}, {"h", time.Hour}, {"m", time.Minute}, {"s", time.Second}}
)

// ParseDuration reads "0", or whole days, hours, minutes and seconds in that
// order, such as 90d, 12h or 1h30m.
func ParseDuration(text string) (time.Duration, error) {
	text = strings.TrimSpace(text)
	if text == "0" {
		return 0, nil
	}
	match := durationPattern.FindStringSubmatch(text)
	if text == "" || match == nil {
		return 0, errors.Errorf("%q is not a duration: write whole numbers with d, h, m or s, such as 90d, 12h or 1h30m", text)
	}
	var total time.Duration
	for i, unit := range durationUnits {
		digits := match[i+1]
		if digits == "" {
			continue
		}
		n, err := strconv.ParseInt(digits, 10, 64)
		if err != nil || n > int64((maxDuration-total)/unit.size) {
			return 0, errors.Errorf("%q is too long: the maximum is %s", text, FormatDuration(maxDuration))
		}
		total += time.Duration(n) * unit.size
	}
	return total, nil
}

// FormatDuration writes d as ParseDuration reads it, dropping parts of a
// second. Anything under a second, negative durations too, is "0".
func FormatDuration(d time.Duration) string {
	if d < time.Second {
		return "0"
	}
	var text strings.Builder
	for _, unit := range durationUnits {
		if d >= unit.size {
			fmt.Fprintf(&text, "%d%s", int64(d/unit.size), unit.suffix)
			d %= unit.size
		}
	}
	return text.String()
}

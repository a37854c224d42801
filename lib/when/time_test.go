package when_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/when"
)

// now is in the small hours of the 6th where the machine stands.
var now = time.Date(2026, 3, 5, 23, 0, 0, 5, time.UTC).In(time.FixedZone("", 3*3600))

func TestTimesAsPeopleTypeThem(t *testing.T) {
	for want, texts := range map[string][]string{
		"2026-03-03T00:00:00Z 1d": {"2026-03-03", " 2026-3-3\n", "2026/03/03", "3 March 2026", "mar 3, 2026"},
		"2026-03-03T14:30:00Z 1m": {"2026-03-03T14:30Z", "2026-03-03 14:30 UTC", "2026-03-03 9:30-05", "3 Mar 2026, 14:30 GMT"},
		"2026-03-03T14:30:15Z 1s": {"2026-03-03T14:30:15Z", "2026-03-03t14:30:15.75z", "2026-03-03T20:00:15+05:30", "2026-03-03 15:30:15 +0100"},
		"2026-03-04T11:00:00Z 1s": {"36h", "-36h", "1.5 days ago"},
		"2026-03-05T23:00:00Z 1s": {"now", "0"},
		"2026-03-05T00:00:00Z 1d": {"Today"},
		"2026-03-04T00:00:00Z 1d": {"yesterday"},
	} {
		for _, text := range texts {
			span, err := when.ParseTime(text, now)
			require.NoError(t, err, text)
			assert.Equal(t, want, span.Start.Format(time.RFC3339)+" "+when.FormatDuration(span.End.Sub(span.Start)), text)
		}
	}
}

func TestBadTimesAreRefusedWithAnExample(t *testing.T) {
	for want, texts := range map[string][]string{
		"such as 2026-03-04 for the 4th of March": {"03/04/2026", "3.4.26", "03-04", "26-03-04", "03/04/2026 14:30Z", "20260304", "1772548200"},
		"such as 2026-03-03T10:30Z for UTC":       {"2026-03-03 10:30", "2026-03-03T10:30", "2026-03-03 10:30 IST", "2026-03-03 10:30 pm"},
		"write 3d for days":                       {"3"},
		"write days, such as 30d":                 {"1 month ago"},
		"a date such as 2026-03-03":               {"", "2026-02-30", "2026-03", "14:30", "March 3", "last tuesday", "2026-03-03T25:00Z", "3rd"},
	} {
		for _, text := range texts {
			_, err := when.ParseTime(text, now)
			assert.ErrorContains(t, err, want, text)
		}
	}
}

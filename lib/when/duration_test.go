package when_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/muster-charm/muster/lib/when"
)

func TestDurationsReadAndPrintAlike(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"0": 0, "45s": 45 * time.Second, "1h30m": 90 * time.Minute, "12h": 12 * time.Hour, "1d12h": 36 * time.Hour, "90d": 2160 * time.Hour,
	} {
		got, err := when.ParseDuration(text)
		require.NoError(t, err)
		assert.Equal(t, want, got)
		assert.Equal(t, text, when.FormatDuration(want))
	}
	rapid.Check(t, func(t *rapid.T) {
		want := time.Duration(rapid.Int64Range(0, 36500*24*3600).Draw(t, "seconds")) * time.Second
		got, err := when.ParseDuration(when.FormatDuration(want))
		require.NoError(t, err)
		assert.Equal(t, want, got)
	})
}

func TestDurationsAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string]string{
		"36h": "1d12h", " 36 Hours\r\n": "1d12h", "1.5h": "1h30m", "0.1h": "6m", "2w": "14d", "1h 30m": "1h30m", "1H30M": "1h30m",
		"30D": "30d", "1 week 2\u00a0days": "9d", "10 min": "10m", "720h0m0s": "30d", "0s": "0", "010m": "10m",
	} {
		got, err := when.ParseDuration(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, when.FormatDuration(got), text)
	}
}

func TestBadDurationsAreRefusedWithAnExample(t *testing.T) {
	for want, texts := range map[string][]string{
		"such as 90d, 12h or 1h30m":        {"", "d", "-1h", "30m1h", "1h1h", "1h30", "10ms", "3Od", "1,5h", "2026-03-03"},
		"write 7d for days, 7h for hours":  {"7"},
		"write 1m for minutes":             {"1M"},
		"write days, such as 30d or 365d":  {"1mo", "6 months", "1y"},
		"write whole seconds, such as 90s": {"0.5s"},
		"the maximum is 36500d":            {"36500d1s", "106752d", "99999999999999999999s"},
		"limit of 100 bytes":               {strings.Repeat("9", 101)},
	} {
		for _, text := range texts {
			_, err := when.ParseDuration(text)
			assert.ErrorContains(t, err, want, text)
		}
	}
}

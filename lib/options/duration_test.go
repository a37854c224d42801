package options_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/muster-charm/muster/lib/options"
)

func TestDurationsReadAndPrintAlike(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"0": 0, "45s": 45 * time.Second, "1h30m": 90 * time.Minute, "12h": 12 * time.Hour, "1d12h": 36 * time.Hour, "90d": 2160 * time.Hour,
	} {
		got, err := options.ParseDuration(text)
		require.NoError(t, err)
		assert.Equal(t, want, got)
		assert.Equal(t, text, options.FormatDuration(want))
	}
	rapid.Check(t, func(t *rapid.T) {
		want := time.Duration(rapid.Int64Range(0, 36500*24*3600).Draw(t, "seconds")) * time.Second
		got, err := options.ParseDuration(options.FormatDuration(want))
		require.NoError(t, err)
		assert.Equal(t, want, got)
	})
}

func TestBadDurationsAreRefused(t *testing.T) {
	for _, text := range []string{"", "d", "7", "-1h", "1.5h", "1w", "1M", "30m1h", "1h 30m", "10ms"} {
		_, err := options.ParseDuration(text)
		assert.ErrorContains(t, err, "such as 90d, 12h or 1h30m", text)
	}
	for _, text := range []string{"36500d1s", "106752d", "99999999999999999999s"} {
		_, err := options.ParseDuration(text)
		assert.ErrorContains(t, err, "the maximum is 36500d", text)
	}
}

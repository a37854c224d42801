package service_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster-charm/muster/lib/service"
)

func TestTooOld(t *testing.T) {
	for version, want := range map[string]bool{"1.9": true, "1.28": true, "1.29": false, "1.100": false, "latest": false, "": false} {
		assert.Equal(t, want, service.TooOld(version), version)
	}
}

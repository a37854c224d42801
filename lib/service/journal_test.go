package service

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAComplaintIsTheLastRunsReasonToExit(t *testing.T) {
	const noise = "E0102 03:04:05.000000       1 reflector.go:1] cannot watch\n"
	for log, want := range map[string]string{
		`E0102 03:04:05.000000       1 run.go:72] "command failed" err="no \"x\"\n\tsee help"` + "\n" + noise: `no "x" see help`,
		`{"ts":1,"caller":"cli/run.go:72","msg":"command failed","err":"bad gate"}` + "\n":                    "bad gate",
		"Error: unknown flag: --x\nUsage:\n":                                            "unknown flag: --x",
		"F0102 03:04:05.000000       1 hooks.go:2] PostStartHook failed\ngoroutine 1\n": "PostStartHook failed",
		"Error: old\nStopping kubelet.service - kubelet...\n" + noise:                   "cannot watch",
		"Error: old\nStopping kubelet.service - kubelet...\n":                           "",
		"panic: " + strings.Repeat("é", 400):                                            strings.Repeat("é", 300) + "...",
	} {
		assert.Equal(t, want, lastComplaint(log))
	}
}

package kube_test

import (
	"fmt"
	"io"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-charm/muster/lib/kube"
)

// oneWatch is a server that sends one event, ends that watch after a while, and takes no other.
type oneWatch struct {
	event kube.Change
	quiet time.Duration
	// asked are the versions from which it was asked to watch.
	asked []string
}

func (s *oneWatch) RoundTrip(r *http.Request) (*http.Response, error) {
	if s.asked = append(s.asked, r.URL.Query().Get("resourceVersion")); len(s.asked) > 1 {
		return &http.Response{StatusCode: http.StatusServiceUnavailable, Body: http.NoBody}, nil
	}
	body, events := io.Pipe()
	go func() {
		fmt.Fprintf(events, `{"type": %q, "object": {"metadata": {"resourceVersion": "8"}}}`, s.event)
		time.Sleep(s.quiet)
		_ = events.Close()
	}()
	return &http.Response{StatusCode: http.StatusOK, Body: body}, nil
}

func TestAWatchResumesUnlessEtcdMayHaveBeenRestored(t *testing.T) {
	for name, c := range map[string]struct {
		server oneWatch
		want   []string
	}{
		"it ran its time":           {oneWatch{event: kube.Deleted, quiet: 5 * time.Minute}, []string{"7", "8"}},
		"it was dropped in a burst": {oneWatch{event: kube.Deleted}, []string{"7", "8"}},
		"it ended in a lull":        {oneWatch{event: kube.Deleted, quiet: 3 * time.Second}, []string{"7"}},
		"it ended after a bookmark": {oneWatch{event: kube.Bookmark}, []string{"7"}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				client, err := kube.New("https://127.0.0.1:1", nil, "secret", &c.server)
				require.NoError(t, err)
				err = kube.Feed[struct{}]{Path: "/api/v1/nodes"}.Watch(t.Context(), client, "7", func(kube.Change, struct{}) {})
				assert.ErrorIs(t, err, kube.Unavailable)
				assert.Equal(t, c.want, c.server.asked)
			})
		})
	}
}

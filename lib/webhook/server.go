package webhook

import (
	"context"
	"crypto/tls"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/admission"
)

const (
	requestTimeout = 10 * time.Second
	// idleTimeout outlasts the API server's own 90 seconds, so that the client
	// is always the one to close an idle connection.
	idleTimeout    = 5 * time.Minute
	maxHeaderBytes = 16 << 10

	// drainPause lets connections that were accepted just before a shutdown
	// send their request, which http.Server.Shutdown would drop.
	drainPause      = 250 * time.Millisecond
	shutdownTimeout = 5 * time.Second

	// firstUsePause gathers a pool's first uses into a few writes.
	firstUsePause = 250 * time.Millisecond
	flushInterval = 30 * time.Second
)

// Config describes a Server. Only TokenFile is required.
type Config struct {
	StoreConfig
	// PoolsFile holds the pools rules. Without it, /admit is not served.
	PoolsFile string
	// CertFile and KeyFile are the TLS key pair. Without them it serves HTTP.
	CertFile, KeyFile string
	// ForwardFile holds the URL of a webhook to ask about unknown tokens.
	ForwardFile string
	// ExpiryFiles are certificates whose expiry /metrics reports.
	ExpiryFiles []string
	// ChangesFile holds the rollout.Standing that /metrics reports.
	ChangesFile string
	// KeysFile holds the keyring's Standings, which it reports too.
	KeysFile string
}

// Server serves /authenticate, /admit, /healthz and /metrics. It reads each of
// its files again when that file changes.
type Server struct {
	store    *Store
	log      *slog.Logger
	mux      *http.ServeMux
	metrics  *metrics
	tls      *tls.Config
	draining atomic.Bool
}

// NewServer loads the files. It fails only for want of a usable key pair.
func NewServer(config Config) (*Server, error) {
	store := NewStore(config.StoreConfig)
	metrics := newMetrics(store, store.members, certificateFiles(config.ExpiryFiles), changesFile(config.ChangesFile), keysFile{config.KeysFile, store.config.Now})
	s := &Server{store: store, log: store.config.Log, mux: http.NewServeMux(), metrics: metrics}
	if config.CertFile != "" {
		var err error
		if s.tls, err = watchKeyPair(config.CertFile, config.KeyFile, s.log); err != nil {
			return nil, err
		}
	}
	reviews := &reviewer{store: store, forwarder: newForwarder(config.ForwardFile, s.log), count: s.metrics.count}
	// An API server that the stock charm configured asks at one of the last two.
	for _, path := range []string{"/authenticate", "/v1", "/v1beta1"} {
		s.mux.Handle("POST "+path, reviews)
	}
	s.mux.HandleFunc("GET /healthz", s.serveHealth)
	if config.PoolsFile != "" {
		s.mux.Handle("/admit", admission.Handler(config.PoolsFile, store.NodeOf))
		s.mux.Handle("/admit/joined", admission.JoinedHandler(store.members))
	}
	// A file's first reading has no deadline, so no review should be the one to start it.
	store.currentRevocations()
	store.tokens.get()
	reviews.forwarder.endpoint.get()
	return s, nil
}

func (s *Server) serveHealth(w http.ResponseWriter, _ *http.Request) {
	if err := s.store.Stale(); err != nil {
		http.Error(w, "serving the last good copy: "+err.Error(), http.StatusServiceUnavailable)
		return
	}
	_, _ = io.WriteString(w, "ok\n")
}

// ServeHTTP serves every path but /metrics.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if s.draining.Load() {
		w.Header().Set("Connection", "close")
	}
	s.mux.ServeHTTP(w, r)
}

// Serve answers on the listeners until ctx ends. It then stops accepting,
// answers what it has accepted, and writes the usage file.
func (s *Server) Serve(ctx context.Context, listeners Listeners) error {
	if listeners.Metrics != nil {
		mux := http.NewServeMux()
		mux.Handle("GET /metrics", s.metrics.handler)
		metricsServer := s.httpServer(mux, nil)
		go func() { _ = serveOn(metricsServer, listeners.Metrics) }() // Reviews go on without metrics.
		defer metricsServer.Close()
	}
	background, stopBackground := context.WithCancel(context.WithoutCancel(ctx))
	flushed := make(chan struct{})
	go func() {
		defer close(flushed)
		var both sync.WaitGroup
		both.Go(func() { s.store.members.Run(background) })
		both.Go(func() { s.flushUsageUntil(background.Done()) })
		both.Wait()
	}()
	defer func() {
		stopBackground()
		select {
		case <-flushed:
		case <-time.After(shutdownTimeout):
			s.log.Warn("stopping before the use of tokens is recorded, as the disk does not answer")
		}
	}()

	server := s.httpServer(s, s.tls)
	defer server.Close()
	stopped := make(chan error, 1)
	go func() { stopped <- serveOn(server, listeners.Reviews) }()
	select {
	case err := <-stopped:
		return errors.Annotate(err, "cannot serve reviews")
	case <-ctx.Done():
	}

	// A socket from systemd stays open there, and queues callers for the next process.
	_ = listeners.Reviews.Close()
	<-stopped
	s.draining.Store(true)
	time.Sleep(drainPause)
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
	defer cancel()
	if server.Shutdown(grace) != nil {
		s.log.Warn("closing connections that did not finish in time")
	}
	return nil
}

func (s *Server) httpServer(handler http.Handler, config *tls.Config) *http.Server {
	return &http.Server{
		Handler: handler, TLSConfig: config, MaxHeaderBytes: maxHeaderBytes,
		ReadTimeout: requestTimeout, WriteTimeout: requestTimeout, IdleTimeout: idleTimeout,
		ErrorLog: log.New(&throttledLog{log: s.log}, "", 0),
	}
}

func serveOn(server *http.Server, listener net.Listener) error {
	if server.TLSConfig != nil {
		return server.ServeTLS(listener, "", "")
	}
	return server.Serve(listener)
}

// flushUsageUntil writes the usage file soon after a first use, at intervals,
// and once more when stop closes.
func (s *Server) flushUsageUntil(stop <-chan struct{}) {
	ticker := time.NewTicker(flushInterval)
	defer ticker.Stop()
	failures := throttledLog{log: s.log}
	for running := true; running; {
		select {
		case <-stop:
			running = false
		case <-ticker.C:
		case <-s.store.usage.firstUse:
			time.Sleep(firstUsePause)
		}
		if err := s.store.FlushUsage(); err != nil {
			failures.warn(err.Error())
		}
	}
}

// throttledLog passes on one message a minute, for failures that a caller can
// bring about at will.
type throttledLog struct {
	log  *slog.Logger
	mu   sync.Mutex
	last time.Time
}

func (t *throttledLog) warn(message string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Since(t.last) >= time.Minute {
		t.last = time.Now()
		t.log.Warn(message)
	}
}

func (t *throttledLog) Write(message []byte) (int, error) {
	t.warn(strings.TrimSpace(string(message)))
	return len(message), nil
}

package webhook

import (
	"crypto/tls"
	"log/slog"
	"net"
	"os"
	"strconv"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/tokenfile"
)

// firstActivatedFD is where systemd puts the sockets that it passes.
const firstActivatedFD = 3

// Listeners are the sockets of a Server. Metrics may be nil.
type Listeners struct {
	Reviews, Metrics net.Listener
}

// Listen takes the sockets that systemd passed, if any, and opens the rest.
// A metrics address that cannot be had is logged and left out: it is no reason
// to stop a cluster from authenticating.
func Listen(reviewsAddress, metricsAddress string, log *slog.Logger) (Listeners, error) {
	listeners, err := activatedListeners(metricsAddress)
	if err != nil {
		return Listeners{}, err
	}
	if listeners.Reviews == nil {
		if listeners.Reviews, err = net.Listen("tcp", reviewsAddress); err != nil {
			return Listeners{}, errors.Annotate(err, "cannot listen for reviews")
		}
	}
	if listeners.Metrics == nil && metricsAddress != "" {
		if listeners.Metrics, err = net.Listen("tcp", metricsAddress); err != nil {
			log.Error("serving no metrics", "cause", err.Error())
		}
	}
	return listeners, nil
}

// activatedListeners follows sd_listen_fds(3).
func activatedListeners(metricsAddress string) (Listeners, error) {
	var listeners Listeners
	count, _ := strconv.Atoi(os.Getenv("LISTEN_FDS"))
	if pid := os.Getenv("LISTEN_PID"); pid != "" && pid != strconv.Itoa(os.Getpid()) {
		count = 0
	}
	for i := range count {
		file := os.NewFile(uintptr(firstActivatedFD+i), "socket from systemd")
		listener, err := net.FileListener(file)
		_ = file.Close() // The listener has its own descriptor.
		switch {
		case err != nil:
			return Listeners{}, errors.Annotate(err, "cannot use the socket that LISTEN_FDS announces")
		case listener.Addr().String() == metricsAddress:
			listeners.Metrics = listener
		case listeners.Reviews == nil:
			listeners.Reviews = listener
		default:
			return Listeners{}, errors.Errorf("cannot use the socket on %s: pass one for reviews, and at most one for metrics", listener.Addr())
		}
	}
	return listeners, nil
}

// watchKeyPair returns a configuration that picks up a renewed certificate. It
// keeps the old pair while the two files do not match.
func watchKeyPair(certFile, keyFile string, log *slog.Logger) (*tls.Config, error) {
	failures := &throttledLog{log: log}
	pair := watch(func(last *tls.Certificate) (*tls.Certificate, error) {
		next, err := loadKeyPair(certFile, keyFile)
		if err == nil {
			return &next, nil
		}
		if last != nil {
			failures.warn("keeping the last good key pair: " + err.Error())
		}
		return last, err
	}, certFile, keyFile)
	if _, err := pair.look(); err != nil {
		return nil, errors.Annotatef(err, "cannot load the key pair %s and %s", certFile, keyFile)
	}
	return &tls.Config{
		MinVersion:     tls.VersionTLS12,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return pair.get(), nil },
	}, nil
}

func loadKeyPair(certFile, keyFile string) (tls.Certificate, error) {
	cert, err := tokenfile.ReadBytes(certFile)
	if err != nil {
		return tls.Certificate{}, err
	}
	key, err := tokenfile.ReadBytes(keyFile)
	if err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(cert, key)
}

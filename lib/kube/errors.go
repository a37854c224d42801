package kube

import (
	"context"
	"encoding/json"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/juju/errors"
)

// Kinds of error, beside errors.NotFound, AlreadyExists, Unauthorized, Forbidden
// and NotValid. Match them with errors.Is.
const (
	// Unavailable means that the API server did not answer, or cannot serve now.
	Unavailable = errors.ConstError("API server unavailable")
	// Conflict means that the object changed after it was read.
	Conflict = errors.ConstError("object changed")
	// AddressRefused means that a Service cannot have the cluster IP that it asks for.
	AddressRefused = errors.ConstError("cluster IP refused")
)

// noAnswer drops the URL and the local port from a transport error, so that the
// same fault gives the same status message in every hook.
func noAnswer(err error) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return errors.WithType(errors.New("no answer in time"), Unavailable)
	}
	if netErr, ok := errors.AsType[*net.OpError](err); ok {
		err = netErr.Err
	} else if urlErr, ok := errors.AsType[*url.Error](err); ok {
		err = urlErr.Err
	}
	return errors.WithType(err, Unavailable)
}

// status is the object with which the API server explains a refusal.
type status struct {
	Message string `json:"message" protobuf:"bytes,3,opt,name=message,proto3"`
	Reason  string `json:"reason" protobuf:"bytes,4,opt,name=reason,proto3"`
}

// refusal turns an answer that is not a success into an error of the right kind.
func refusal(code int, body []byte) error {
	status := &status{}
	unread := json.Unmarshal(body, status) != nil && unmarshalProtobuf(body, &statusAnswer{Status: status}) != nil
	if unread || status.Message == "" {
		status.Message = plainCause(code, body)
	}
	err := errors.New(status.Message)
	switch {
	case status.Reason == "AlreadyExists":
		return errors.WithType(err, errors.AlreadyExists)
	case status.Reason == "Invalid" && strings.Contains(status.Message, "spec.clusterIP"):
		return errors.WithType(errors.WithType(err, errors.NotValid), AddressRefused)
	case code == http.StatusConflict:
		return errors.WithType(err, Conflict)
	case code == http.StatusNotFound:
		return errors.WithType(err, errors.NotFound)
	case code == http.StatusUnauthorized:
		return errors.WithType(err, errors.Unauthorized)
	case code == http.StatusForbidden:
		return errors.WithType(err, errors.Forbidden)
	case code == http.StatusTooManyRequests, code >= http.StatusInternalServerError:
		return errors.WithType(err, Unavailable)
	}
	return errors.WithType(err, errors.NotValid)
}

var failedCheck = regexp.MustCompile(`(?m)^\[-\](\S+) failed`)

// plainCause explains an answer that is not a Status object, as that of /readyz.
func plainCause(code int, body []byte) string {
	if check := failedCheck.FindSubmatch(body); check != nil {
		return "its check " + string(check[1]) + " fails"
	}
	return strings.ToLower(http.StatusText(code))
}

package webhook

import (
	"context"
	"encoding/json"
	"io"
	"net/http"

	"github.com/juju/errors"

	"muster/lib/token"
)

const (
	// maxReviewBytes leaves room for the largest tokens of identity providers.
	maxReviewBytes = 128 << 10

	reviewKind    = "TokenReview"
	reviewV1      = "authentication.k8s.io/v1"
	reviewV1Beta1 = "authentication.k8s.io/v1beta1"

	// credentialKey is where Kubernetes' own authenticators name the credential
	// that a request used. The audit log records it under user.extra.
	credentialKey    = "authentication.kubernetes.io/credential-id"
	credentialPrefix = "MusterTokenID="
)

type typeMeta struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
}

// reviewRequest and reviewResponse are the halves of a TokenReview, which is
// the same in v1 and v1beta1. They are apart so that no response has a token.
type reviewRequest struct {
	typeMeta
	Spec struct {
		Token     string   `json:"token"`
		Audiences []string `json:"audiences,omitempty"`
	} `json:"spec"`
}

type reviewResponse struct {
	typeMeta
	Status reviewStatus `json:"status"`
}

type reviewStatus struct {
	Authenticated bool      `json:"authenticated"`
	User          *userInfo `json:"user,omitempty"`
	// Audiences stays empty for a token in the file. That makes it valid for
	// the API server alone, and for no other service that asks for a review.
	Audiences []string `json:"audiences,omitempty"`
	Error     string   `json:"error,omitempty"`
}

type userInfo struct {
	Username string              `json:"username"`
	UID      string              `json:"uid,omitempty"`
	Groups   []string            `json:"groups,omitempty"`
	Extra    map[string][]string `json:"extra,omitempty"`
}

// reviewer answers TokenReviews. It logs nothing, so that no caller can fill
// the disk.
type reviewer struct {
	store     *Store
	forwarder *forwarder
	count     func(result)
}

func (h *reviewer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	request, code, complaint := readReview(w, r)
	if code != http.StatusOK {
		h.count(malformed)
		http.Error(w, complaint, code)
		return
	}
	status, outcome := h.decide(r.Context(), request)
	h.count(outcome)
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(reviewResponse{request.typeMeta, status}) // Fails only if the caller has gone.
}

// readReview returns the request, or an HTTP status and a complaint that does
// not quote the body.
func readReview(w http.ResponseWriter, r *http.Request) (request reviewRequest, code int, complaint string) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxReviewBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return request, http.StatusRequestEntityTooLarge, "the review is over the limit of 128 KiB"
	}
	if err != nil || json.Unmarshal(body, &request) != nil {
		return request, http.StatusBadRequest, "the body is not a TokenReview in JSON"
	}
	if request.Kind != reviewKind || request.APIVersion != reviewV1 && request.APIVersion != reviewV1Beta1 {
		return request, http.StatusBadRequest, "want kind TokenReview, and apiVersion " + reviewV1 + " or " + reviewV1Beta1
	}
	return request, http.StatusOK, ""
}

func (h *reviewer) decide(ctx context.Context, request reviewRequest) (reviewStatus, result) {
	identity, outcome := h.store.review(token.Value(request.Spec.Token))
	if outcome == unknown {
		return h.forwarder.review(ctx, request)
	}
	if outcome != accepted {
		return reviewStatus{}, outcome
	}
	user := &userInfo{Username: identity.User, UID: identity.UID, Groups: identity.Groups}
	if identity.TokenID != "" {
		user.Extra = map[string][]string{credentialKey: {credentialPrefix + identity.TokenID}}
	}
	return reviewStatus{Authenticated: true, User: user}, accepted
}

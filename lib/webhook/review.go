package webhook

import (
	"context"
	"encoding/json"
	"io"
	"net/http"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/token"
)

// maxReviewBytes leaves room for the largest tokens of identity providers.
const maxReviewBytes = 128 << 10

// reviewer answers TokenReviews. It logs nothing, so that no caller can fill
// the disk.
type reviewer struct {
	store     *Store
	forwarder *forwarder
	count     func(result)
}

func (h *reviewer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxReviewBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		h.complain(w, http.StatusRequestEntityTooLarge, "the review is over the limit of 128 KiB")
		return
	}
	var request reviewRequest
	switch {
	case err != nil || json.Unmarshal(body, &request) != nil:
		h.complain(w, http.StatusBadRequest, "the body is not a TokenReview in JSON")
	case request.Kind != reviewKind || request.APIVersion != reviewV1 && request.APIVersion != reviewV1Beta1:
		h.complain(w, http.StatusBadRequest, "want kind TokenReview, and apiVersion "+reviewV1+" or "+reviewV1Beta1)
	default:
		status, outcome := h.answer(r.Context(), request)
		h.count(outcome)
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(reviewAnswer{request.APIVersion, reviewKind, status}) // Fails only if the caller has gone.
	}
}

// complain never quotes the request.
func (h *reviewer) complain(w http.ResponseWriter, code int, complaint string) {
	h.count(malformed)
	http.Error(w, complaint, code)
}

func (h *reviewer) answer(ctx context.Context, request reviewRequest) (reviewStatus, result) {
	identity, outcome := h.store.review(token.Value(request.Spec.Token))
	switch {
	case outcome == accepted:
		return acceptance(identity), outcome
	case outcome == unknown && h.forwarder.takes(request.Spec.Token):
		return h.forwarder.review(ctx, request)
	}
	return reviewStatus{}, outcome
}

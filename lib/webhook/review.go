package webhook

import (
	"bytes"
	"context"
	"net/http"
	"sync"

	"github.com/juju/errors"

	"github.com/muster-charm/muster/lib/token"
)

// maxReviewBytes leaves room for the largest tokens of identity providers.
const maxReviewBytes = 128 << 10

var jsonType = []string{"application/json"}

// buffers each hold a request, and then its answer.
var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// reviewer answers TokenReviews. It logs nothing, so that no caller can fill
// the disk.
type reviewer struct {
	store     *Store
	forwarder *forwarder
	count     func(result)
	decoder   requestDecoder
}

func (h *reviewer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	buffer := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(buffer)
	buffer.Reset()
	_, err := buffer.ReadFrom(http.MaxBytesReader(w, r.Body, maxReviewBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		h.complain(w, http.StatusRequestEntityTooLarge, "the review is over the limit of 128 KiB")
		return
	}
	request, decoded := h.decoder.decode(buffer.Bytes())
	switch {
	case err != nil || !decoded:
		h.complain(w, http.StatusBadRequest, "the body is not a TokenReview in JSON")
	case request.Kind != reviewKind || request.APIVersion != reviewV1 && request.APIVersion != reviewV1Beta1:
		h.complain(w, http.StatusBadRequest, "want kind TokenReview, and apiVersion "+reviewV1+" or "+reviewV1Beta1)
	default:
		// A nil Date keeps net/http from formatting one for each answer.
		header := w.Header()
		header["Content-Type"], header["Date"] = jsonType, nil
		_, _ = w.Write(h.answer(r.Context(), buffer.Bytes()[:0], request)) // Fails only if the caller has gone.
	}
}

// complain never quotes the request.
func (h *reviewer) complain(w http.ResponseWriter, code int, complaint string) {
	h.count(malformed)
	http.Error(w, complaint, code)
}

// answer appends to out a TokenReview with no spec, and so with no token.
func (h *reviewer) answer(ctx context.Context, out []byte, request reviewRequest) []byte {
	out = appendString(append(out, `{"kind":"TokenReview","apiVersion":`...), request.APIVersion)
	out = append(out, `,"status":`...)
	identity, outcome := h.store.review(token.Value(request.Spec.Token))
	switch {
	case outcome == accepted:
		out = appendAcceptance(out, identity)
	case outcome == unknown && h.forwarder.takes(request.Spec.Token):
		var status reviewStatus
		status, outcome = h.forwarder.review(ctx, request)
		out = appendStatus(out, status)
	default:
		out = append(out, `{"authenticated":false}`...)
	}
	h.count(outcome)
	return append(out, "}\n"...)
}

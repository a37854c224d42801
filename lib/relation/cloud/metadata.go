package cloud

import (
	"context"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/juju/errors"
)

const (
	// metadataTimeout is for all of a machine's reads. Off its cloud, nothing answers at all.
	metadataTimeout = 5 * time.Second
	maxMetadata     = 1 << 20
)

// Metadata is the URL of the machine's metadata service, with no trailing slash.
type Metadata string

// direct uses no proxy, which would answer about its own machine.
var direct = &http.Client{
	Transport:     &http.Transport{DisableKeepAlives: true},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

func (m Metadata) read(ctx context.Context, method, path, header, value string) (string, error) {
	if m == "" {
		return "", errors.New("it has no metadata service")
	}
	request, err := http.NewRequestWithContext(ctx, method, string(m)+path, nil)
	if err != nil {
		return "", err
	}
	request.Header.Set(header, value)
	response, err := direct.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", errors.Errorf("%s gave %s", path, response.Status)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxMetadata+1))
	if len(body) > maxMetadata {
		return "", errors.Errorf("%s gave more than 1 MiB", path)
	}
	return strings.TrimSpace(string(body)), err
}

func (m Metadata) readEach(ctx context.Context, header, value string, paths ...string) (values []string, err error) {
	values = make([]string, len(paths))
	for i, path := range paths {
		if values[i], err = m.read(ctx, http.MethodGet, path, header, value); err != nil {
			return nil, err
		}
	}
	return values, nil
}

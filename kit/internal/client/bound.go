package client

import (
	"context"
	"io"
	"net/http"

	"k8s.io/client-go/rest"

	"github.com/trimtab-project/trimtab/kit/internal/api"
)

// streamed marks a request whose reply is read an object at a time.
type streamed struct{}

func asStream(ctx context.Context) context.Context { return context.WithValue(ctx, streamed{}, true) }

// bounded returns a copy of config under which a reply that is read whole has a size limit.
func bounded(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return boundedTransport{next} })
	return config
}

type boundedTransport struct{ next http.RoundTripper }

func (t boundedTransport) WrappedRoundTripper() http.RoundTripper { return t.next }

func (t boundedTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	reply, err := t.next.RoundTrip(req)
	if err == nil && (req.Context().Value(streamed{}) == nil || reply.StatusCode != http.StatusOK) {
		reply.Body = &boundedBody{ReadCloser: reply.Body}
	}
	return reply, err
}

type boundedBody struct {
	io.ReadCloser
	read int
}

func (b *boundedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if b.read += n; b.read > api.MaxObject {
		return n, api.ErrTooLarge
	}
	return n, err
}

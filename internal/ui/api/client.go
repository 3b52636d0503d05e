package api

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/finis/finis/internal/control"
)

// A Client is where [Op.Call] runs an operation.
type Client struct {
	local      *control.Service
	caller     control.Principal
	url, token string
}

// Remote returns a client of the daemon at url.
func Remote(url, token string) *Client { return &Client{url: url, token: token} }

// Local returns a client that runs operations in this process, as the owner.
func Local(s *control.Service) *Client { return LocalAs(s, control.Owner()) }

// LocalAs is [Local] for another caller.
func LocalAs(s *control.Service, caller control.Principal) *Client {
	return &Client{local: s, caller: caller}
}

// send returns an answer of 200, or an error.
func (c *Client) send(ctx context.Context, d description, in any) (*http.Response, error) {
	target, err := d.target(in)
	if err != nil {
		return nil, err
	}
	var body []byte
	if d.hasBody() {
		body, err = json.Marshal(in)
		if err != nil {
			return nil, err
		}
	}
	req, err := http.NewRequestWithContext(ctx, d.method, c.url+target, bytes.NewReader(body))
	if err != nil {
		return nil, errors.New("the daemon's address is not a URL")
	}
	req.Header.Set("Authorization", "Bearer "+c.token)
	req.Header.Set("Content-Type", jsonType)
	// A redirect would carry the token to a place that nobody chose.
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	resp, err := client.Do(req)
	if e, ok := errors.AsType[*url.Error](err); ok {
		return nil, fmt.Errorf("cannot reach finis at %s: %w", req.URL.Host, e.Err)
	} else if err != nil || resp.StatusCode == http.StatusOK {
		return resp, err
	}
	defer resp.Body.Close()
	var f failure
	if json.UnmarshalRead(io.LimitReader(resp.Body, 1<<20), &f) != nil || f.Error.Message == "" {
		return nil, fmt.Errorf("%s answered %d, and not as finis does", req.URL.Host, resp.StatusCode)
	}
	if strings.HasPrefix(f.Error.Message, noSuchOperation) { // as after an upgrade of the binary alone
		return nil, errors.New("the daemon is another version of finis, which lacks this operation; restart it")
	}
	return nil, &f.Error
}

func (c *Client) receive(resp *http.Response, out any) error {
	if err := json.UnmarshalRead(resp.Body, out); err != nil {
		return fmt.Errorf("read the answer of %s: %w", resp.Request.URL.Host, err)
	}
	return nil
}

package hooks

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/finis/finis/internal/base/proc"
	"github.com/finis/finis/internal/config"
)

const (
	commandTimeout = 15 * time.Minute // long enough for a test suite
	webhookTimeout = 30 * time.Second
	grace          = time.Second
)

// A Hook is one of the configuration's.
type Hook struct {
	config.Hook
	// id follows the target, so that deliveries outlast changes to the file.
	id, label string
	program   proc.Spec
	signer    *standardwebhooks.Webhook
}

// NewHook returns a hook for which events can be stored. To be delivered to, it
// needs [Hook.RunIn] or [Hook.SignWith].
func NewHook(h config.Hook) Hook {
	if h.URL == "" {
		return Hook{Hook: h, id: digest(h.Command...), label: filepath.Base(h.Command[0])}
	}
	hook := Hook{Hook: h, id: digest(string(h.URL))}
	if target, err := url.Parse(string(h.URL)); err == nil {
		hook.label = target.Host // a path often holds a secret
	}
	return hook
}

// RunIn makes a command run in dir, with env and nothing more.
func (h *Hook) RunIn(dir string, env []string) {
	command := slices.Clone(h.Command)
	if name := command[0]; filepath.Base(name) != name && !filepath.IsAbs(name) {
		command[0] = filepath.Join(dir, name)
	}
	h.program = proc.Spec{Command: command, Dir: dir, Env: env}
}

// SignWith gives a webhook its secret.
func (h *Hook) SignWith(secret string) (err error) {
	h.signer, err = standardwebhooks.NewWebhook(strings.TrimSpace(secret))
	if err != nil {
		return errors.New("the secret must be base64, with or without whsec_ before it; " +
			"`openssl rand -base64 32` makes one")
	}
	return nil
}

// NewSecret returns a secret for [Hook.SignWith].
func NewSecret() string {
	key := make([]byte, 32)
	rand.Read(key)
	return "whsec_" + base64.StdEncoding.EncodeToString(key)
}

func digest(words ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(words, "\x00")))
	return hex.EncodeToString(sum[:16])
}

// wants applies the filters, which an event with no ending always passes.
func (h Hook) wants(e Event) bool {
	return slices.Contains(h.On, e.Event) && (e.Ending == nil || len(h.Reasons)+len(h.Groups) == 0 ||
		slices.Contains(h.Reasons, e.Ending.Reason) || slices.Contains(h.Groups, e.Ending.Group))
}

// listeners returns the hooks that want e, each target once.
func (o *Outbox) listeners(e Event) (hooks []Hook) {
	for _, h := range *o.hooks.Load() {
		if h.wants(e) && !slices.ContainsFunc(hooks, func(had Hook) bool { return had.id == h.id }) {
			hooks = append(hooks, h)
		}
	}
	return hooks
}

// run gives the command its event once started has stored the process. What it
// prints is free text, and is dropped.
func (h Hook) run(ctx context.Context, body []byte, started func(proc.ID) error) error {
	p, err := proc.Start(h.program)
	if err != nil {
		return fmt.Errorf("cannot start: %w", err)
	}
	defer p.Stop(grace)
	go func() {
		defer p.Stdout.Close()
		_, _ = io.Copy(io.Discard, p.Stdout)
	}()
	if err := started(p.ID); err != nil {
		return err
	}
	go func() {
		defer p.Stdin.Close()
		_, _ = p.Stdin.Write(append(slices.Clip(body), '\n')) // it need not read
	}()
	select {
	case <-p.Done():
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(commandTimeout):
		return fmt.Errorf("still running after %s", commandTimeout)
	}
	if exit := p.Wait(); exit.Status != 0 {
		return errors.New(exit.Text)
	}
	return nil
}

// A redirect would carry a signed event to a place that nobody chose.
var webClient = http.Client{
	Timeout:       webhookTimeout,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

func (h Hook) post(ctx context.Context, id string, body []byte) error {
	now := time.Now()
	signature, signErr := h.signer.Sign(id, now, body)
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, string(h.URL), bytes.NewReader(body))
	if cmp.Or(signErr, err) != nil {
		return errors.New("cannot make the request")
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("User-Agent", "finis")
	req.Header.Set(standardwebhooks.HeaderWebhookID, id)
	req.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	req.Header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	resp, err := webClient.Do(req)
	if e, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("%.200w", e.Err) // without the URL
	} else if err != nil {
		return err
	}
	defer resp.Body.Close()
	switch resp.StatusCode / 100 {
	case 2:
		return nil
	case 3:
		return fmt.Errorf("status %d, and redirects are not followed", resp.StatusCode)
	}
	return fmt.Errorf("status %d", resp.StatusCode)
}

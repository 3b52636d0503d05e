package clouds

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

// The Bedrock stand-in's region, and the keys that go with its session token.
const (
	Region          = "us-east-1"
	AccessKeyID     = "ASIAMADEUPMADEUP0000"
	SecretAccessKey = "made-up-secret-access-key"
)

// Bedrock starts a stand-in. It hands out temporary credentials as a container's agent does.
func Bedrock(t testing.TB, model http.Handler) *Cloud {
	c := start(t, model, func(c *Cloud, w http.ResponseWriter, _ *http.Request, _ []byte) {
		writeJSON(w, object{
			"AccessKeyId": AccessKeyID, "SecretAccessKey": SecretAccessKey, "Token": c.issue(),
			"Expiration": time.Now().Add(time.Hour).UTC().Format(time.RFC3339),
		})
	}, (*Cloud).serveBedrock)
	c.Env = append(c.Env, "AWS_CONTAINER_CREDENTIALS_FULL_URI="+c.URL+"/sign-in")
	return c
}

var bedrockPath = regexp.MustCompile(`^/model/([^/]+)/([a-z-]+)$`)

func (c *Cloud) serveBedrock(w http.ResponseWriter, r *http.Request, body []byte) {
	path := bedrockPath.FindStringSubmatch(r.URL.EscapedPath())
	service := "bedrock"
	if path == nil {
		service = "bedrock-mantle"
	}
	if r.Header.Get("Authorization") != "Bearer "+Key && !c.hasSignature(r, body, service) {
		w.Header().Set("X-Amzn-Errortype", "UnrecognizedClientException")
		w.WriteHeader(http.StatusForbidden)
		writeJSON(w, object{"message": "not valid: " + r.Header.Get("X-Amz-Security-Token")})
		return
	}
	if path == nil {
		relay(w, c.ask(r, strings.TrimPrefix(r.URL.Path, "/openai"), body))
		return
	}
	id, _ := url.PathUnescape(path[1]) // the server has parsed it once
	var err error
	switch action := path[2]; action {
	case "invoke", "invoke-with-response-stream":
		err = c.invoke(w, r, id, body, action != "invoke")
	case "converse", "converse-stream":
		err = c.converse(w, r, id, body, action != "converse")
	case "count-tokens":
		err = countTokens(w, body)
	default:
		http.NotFound(w, r)
	}
	if err != nil {
		c.refuse(w, err.Error())
	}
}

var sigV4 = regexp.MustCompile(
	`^AWS4-HMAC-SHA256 Credential=(\w+)/(\d{8})/(\S+), SignedHeaders=(\S+), Signature=(\w+)$`,
)

// hasSignature works the signature out again, by the steps in AWS's documentation.
func (c *Cloud) hasSignature(r *http.Request, body []byte, service string) bool {
	m := sigV4.FindStringSubmatch(r.Header.Get("Authorization"))
	scope := Region + "/" + service + "/aws4_request"
	if m == nil || m[1] != AccessKeyID || m[3] != scope || r.Header.Get("X-Amz-Security-Token") != c.Token() {
		return false
	}
	var path []string
	for segment := range strings.SplitSeq(r.URL.EscapedPath(), "/") {
		path = append(path, url.QueryEscape(segment))
	}
	canonical := "POST\n" + strings.Join(path, "/") + "\n" + r.URL.Query().Encode() + "\n"
	implied := map[string]string{"host": r.Host, "content-length": fmt.Sprint(len(body))}
	for name := range strings.SplitSeq(m[4], ";") {
		canonical += name + ":" + cmp.Or(implied[name], strings.Join(r.Header.Values(name), ",")) + "\n"
	}
	canonical += fmt.Sprintf("\n%s\n%x", m[4], sha256.Sum256(body))
	scope = m[2] + "/" + scope
	toSign := fmt.Sprintf(
		"AWS4-HMAC-SHA256\n%s\n%s\n%x",
		r.Header.Get("X-Amz-Date"),
		scope,
		sha256.Sum256([]byte(canonical)),
	)
	key := []byte("AWS4" + SecretAccessKey)
	for _, step := range append(strings.Split(scope, "/"), toSign) {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(step))
		key = mac.Sum(nil)
	}
	return fmt.Sprintf("%x", key) == m[5]
}

func openInvoke(body []byte) (map[string]json.RawMessage, error) {
	var envelope struct {
		Betas []string `json:"anthropic_beta"`
	}
	if err := json.Unmarshal(body, &envelope); err != nil {
		return nil, err
	}
	return openClaude(body, "bedrock-2023-05-31", envelope.Betas, "anthropic_beta")
}

func (c *Cloud) invoke(w http.ResponseWriter, r *http.Request, id string, body []byte, stream bool) error {
	fields, err := openInvoke(body)
	if err != nil {
		return err
	}
	fields["model"] = marshal(id)
	fields["stream"] = marshal(stream)
	answer := c.ask(r, "/v1/messages", marshal(fields))
	if !stream || answer.Code != http.StatusOK {
		relay(w, answer)
		return nil
	}
	w.Header().Set("Content-Type", eventStream)
	for line := range strings.Lines(answer.Body.String()) {
		if event, ok := strings.CutPrefix(line, "data: "); ok && !strings.Contains(event, `"ping"`) {
			writeEvent(w, "chunk", object{"bytes": []byte(strings.TrimSpace(event)), "p": "abc"})
		}
	}
	return nil
}

func countTokens(w http.ResponseWriter, body []byte) error {
	var request struct {
		Input struct{ InvokeModel struct{ Body string } }
	}
	if err := json.Unmarshal(body, &request); err != nil {
		return err
	}
	inner, _ := base64.StdEncoding.DecodeString(request.Input.InvokeModel.Body) // what is left is no JSON
	fields, err := openInvoke(inner)
	if err != nil {
		return err
	}
	if fields["max_tokens"] == nil {
		return errors.New("max_tokens: Field required")
	}
	writeJSON(w, object{"inputTokens": 18})
	return nil
}

const eventStream = "application/vnd.amazon.eventstream"

// writeEvent writes one frame of AWS's event stream.
func writeEvent(w http.ResponseWriter, name string, payload object) {
	var headers []byte
	pairs := [][2]string{{":event-type", name}, {":content-type", "application/json"}, {":message-type", "event"}}
	for _, h := range pairs {
		const stringType = 7
		headers = append(append(headers, byte(len(h[0]))), h[0]...)
		headers = append(binary.BigEndian.AppendUint16(append(headers, stringType), uint16(len(h[1]))), h[1]...)
	}
	content := slices.Concat(headers, marshal(payload))
	frame := binary.BigEndian.AppendUint32(nil, uint32(16+len(content)))
	frame = binary.BigEndian.AppendUint32(frame, uint32(len(headers)))
	frame = append(binary.BigEndian.AppendUint32(frame, crc32.ChecksumIEEE(frame)), content...)
	_, _ = w.Write(binary.BigEndian.AppendUint32(frame, crc32.ChecksumIEEE(frame))) // the caller may have left
}

package agenttest

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/finis/finis/internal/agents/adapter/jsonrpc"
)

const fakeArg = "fake-acp-agent"

// FakeCommand returns the command line of a fake ACP agent: the test binary
// itself, whose TestMain must begin with [MaybeFake].
//
// Each prompt is a script, with one order to a line. At its end the turn ends
// with end_turn, and on session/cancel with cancelled. A line that is no order
// is said back.
//
//	say TEXT      write TEXT           think TEXT   think it
//	tool          run a tool           ask [PATH]   ask to run one, or to edit PATH; say the answer
//	hang          wait for a cancel    sleep D      wait for a duration
//	result JSON   end with a result    error JSON   end with an error
//	oncancel JSON the result if cancelled; with none, ignore cancel and TERM
//	late TEXT     write TEXT just after the turn's end
//	raw TEXT      print TEXT as it is  big N        write N bytes
//	exit N        exit with status N   child        start a process, and say its number
//	env NAME      say a variable       pid          say the process's number
//	session       say the session's id, after "loaded" if it was
//	call MODEL    call the gateway's Chat route, and say the status
//	update JSON   send a session/update with these members
//	request JSON  ask for permission with these members, and say the option that was chosen
//	sh COMMAND    run a shell command, and say what it printed
//
// With FAKE_START set to auth, exit or hang, it fails to start in that way.
func FakeCommand() []string {
	self, _ := os.Executable()
	return []string{self, fakeArg}
}

// MaybeFake becomes the fake agent, and never returns, if this process was started as one.
func MaybeFake() {
	if len(os.Args) < 2 || os.Args[1] != fakeArg {
		return
	}
	out := &output{}
	f := &fake{out: out, conn: jsonrpc.NewConn(out, jsonrpc.V2), cancels: make(chan struct{}, 1)}
	_ = f.conn.Serve(os.Stdin, f.handle, func([]byte) {})
	time.Sleep(time.Minute) // like an agent that ignores the end of its input
	os.Exit(0)
}

// output keeps lines whole, and writes them at once.
type output struct{ mu sync.Mutex }

func (o *output) Write(b []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return os.Stdout.Write(b)
}

type fake struct {
	out     io.Writer
	conn    *jsonrpc.Conn
	session string
	loaded  bool
	tools   int
	cancels chan struct{}
}

func quote(s string) string {
	b, _ := json.Marshal(s)
	return string(b)
}

func (f *fake) reply(id jsontext.Value, member, value string) {
	fmt.Fprintf(f.out, `{"jsonrpc":"2.0","id":%s,%q:%s}`+"\n", id, member, value)
}

func (f *fake) update(format string, args ...any) {
	fmt.Fprintf(f.out, `{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":%q,"update":{%s}}}`+"\n",
		f.session, fmt.Sprintf(format, args...))
}

func (f *fake) chunk(kind, text string) {
	f.update(`"sessionUpdate":"agent_%s_chunk","content":{"type":"text","text":%s}`, kind, quote(text))
}

func (f *fake) say(v any) { f.chunk("message", fmt.Sprint(v)) }

func (f *fake) handle(r jsonrpc.Request) {
	var p struct {
		Session string `json:"sessionId"`
		Prompt  []struct {
			Text string `json:"text"`
		} `json:"prompt"`
	}
	_ = jsonrpc.Unmarshal(r.Params, &p)
	switch start := os.Getenv("FAKE_START"); {
	case start == "hang":
	case start == "exit":
		fmt.Fprintln(os.Stderr, "cannot start")
		os.Exit(2)
	case r.Method == "initialize":
		f.reply(r.ID, "result", `{"protocolVersion":1,"agentCapabilities":{"loadSession":true}}`)
	case start == "auth":
		f.reply(r.ID, "error", `{"code":-32000,"message":"Authentication required"}`)
	case r.Method == "session/new":
		f.session = fmt.Sprint("s", os.Getpid())
		f.reply(r.ID, "result", `{"sessionId":`+quote(f.session)+`}`)
	case r.Method == "session/load":
		f.session, f.loaded = p.Session, true
		f.reply(r.ID, "result", `null`)
		f.say("replayed history")
	case r.Method == "session/prompt":
		f.cancels = make(chan struct{}, 1)
		go f.play(r.ID, p.Prompt[0].Text, f.cancels)
	case r.Method == "session/cancel":
		select {
		case f.cancels <- struct{}{}:
		default:
		}
	case r.ID != nil:
		f.reply(r.ID, "error", `{"code":-32601,"message":"Method not found"}`)
	}
}

func (f *fake) play(id jsontext.Value, script string, cancels chan struct{}) {
	member := "result"
	value := `{"stopReason":"end_turn"}`
	cancelled := `{"stopReason":"cancelled"}`
	var late string
lines:
	for line := range strings.SplitSeq(script, "\n") {
		switch order, arg, _ := strings.Cut(line, " "); order {
		case "result", "error":
			member, value = order, arg
		case "late":
			late = arg
		case "oncancel":
			cancelled = arg
			if arg == "" {
				cancels = nil
				signal.Ignore(syscall.SIGTERM)
			}
		case "hang", "sleep":
			d, err := time.ParseDuration(arg)
			if err != nil {
				d = time.Hour
			}
			select {
			case <-time.After(d):
			case <-cancels:
				member, value = "result", cancelled
				break lines
			}
		default:
			f.obey(order, arg, line)
		}
	}
	f.reply(id, member, value)
	if late != "" {
		f.say(late)
	}
}

func (f *fake) obey(order, arg, line string) {
	n, _ := strconv.Atoi(arg)
	switch order {
	case "say":
		f.say(arg)
	case "think":
		f.chunk("thought", arg)
	case "tool":
		f.tools++
		f.update(`"sessionUpdate":"tool_call","toolCallId":"t%d","title":"ls","kind":"execute"`, f.tools)
		f.update(`"sessionUpdate":"tool_call_update","toolCallId":"t%d","status":"completed"`, f.tools)
	case "ask":
		f.ask(arg)
	case "update":
		f.update("%s", arg)
	case "request":
		f.request(arg)
	case "raw":
		fmt.Fprintln(f.out, arg)
	case "big":
		f.say(strings.Repeat("x", n))
	case "exit":
		fmt.Fprintln(os.Stderr, "exiting on order")
		os.Exit(n)
	case "child":
		child := exec.Command("sh", "-c", `trap "" TERM; exec sleep 60`)
		if child.Start() == nil {
			f.say(child.Process.Pid)
		}
	case "sh":
		out, _ := exec.Command("sh", "-c", arg).CombinedOutput()
		f.say(string(out))
	case "env":
		f.say(os.Getenv(arg))
	case "pid":
		f.say(os.Getpid())
	case "session":
		if f.loaded {
			f.say("loaded ")
		}
		f.say(f.session)
	case "call":
		f.call(arg)
	default:
		f.say(line)
	}
}

func (f *fake) ask(path string) {
	f.tools++
	call := `"kind":"execute","title":"rm -r build"`
	if path != "" {
		call = `"kind":"edit","locations":[{"path":` + quote(path) + `}]`
	}
	f.request(fmt.Sprintf(`"toolCall":{"toolCallId":"t%d",%s},"options":[{"optionId":"always","kind":"allow_always"},`+
		`{"optionId":"yes","kind":"allow_once"},{"optionId":"no","kind":"reject_once"}]`, f.tools, call))
}

func (f *fake) request(members string) {
	params := fmt.Sprintf(`{"sessionId":%q,%s}`, f.session, members)
	var answer struct {
		Outcome struct {
			Option string `json:"optionId"`
		} `json:"outcome"`
	}
	if f.conn.Call(context.Background(), "session/request_permission", jsontext.Value(params), &answer) == nil {
		f.say(answer.Outcome.Option)
	}
}

func (f *fake) call(model string) {
	body := `{"model":` + quote(model) + `,"max_tokens":100,"messages":[{"role":"user","content":"hi"}],` +
		`"tools":[{"type":"function","function":{"name":"ls","parameters":{"type":"object"}}}]}`
	req, err := http.NewRequest(
		http.MethodPost,
		os.Getenv("FINIS_GATEWAY_URL")+"/v1/chat/completions",
		strings.NewReader(body),
	)
	if err != nil {
		f.say(err)
		return
	}
	req.Header.Set("Authorization", "Bearer "+os.Getenv("FINIS_GATEWAY_KEY"))
	req.Header.Set("Content-Type", "application/json")
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		f.say(err)
		return
	}
	defer resp.Body.Close()
	_, _ = io.Copy(io.Discard, resp.Body)
	f.say(resp.StatusCode)
}

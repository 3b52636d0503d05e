package wire

import (
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/finis/finis/end"
	"github.com/finis/finis/llm"
)

// Ending classifies the fault, and fills in its [Fault.Diagnosis]. Status is that of the HTTP answer, which may be
// 200, or zero if unknown. The header may be nil.
func (f *Fault) Ending(status int, h http.Header, now time.Time) end.Ending {
	if f.Stated.Reason != "" && !f.Stated.Finished() {
		return f.Stated
	}
	f.Type = cmp.Or(f.Type, amazonErrorType(h))
	status = f.EffectiveStatus(status)
	f.Diagnosis = f.diagnose(status, h)

	meaning := meanings[f.Diagnosis.Problem]
	e := end.Ending{
		Reason: cmp.Or(meaning.reason, reasonOfStatus(status, f.Status == http.StatusBadGateway)),
		Code:   meaning.code,
		Source: end.FromProvider,
		Native: f.Native(),
		Param:  f.param(),
	}
	if e.Native == "" && f.Status != 0 {
		e.Native = strconv.Itoa(f.Status)
	}
	switch f.Diagnosis.Problem {
	case noSuchModel, unsupportedLocation:
		e.Param = "model"
	case requestOverAllowance, creditTooLowForRequest, ceilingTooHigh:
		e.Limit = f.Diagnosis.Limit
	}
	f.addTimes(&e, h, now)
	return e.Fill()
}

// AboutOneRequest reports whether a route that refused with e may still serve other requests, such as smaller ones.
func AboutOneRequest(e end.Ending) bool {
	if e.Code == end.ModelUnavailable {
		return e.Param != "model"
	}
	return e.Reason == end.UsageLimit && e.Limit > 0
}

// amazonErrorType reads a header such as "com.amazon#ThrottlingException:http://internal".
func amazonErrorType(h http.Header) string {
	name, _, _ := strings.Cut(h.Get("X-Amzn-Errortype"), ":")
	return SafeToken([]byte(name[strings.LastIndexByte(name, '#')+1:]))
}

// EffectiveStatus is status if that is an error, or else the one that the body gives or implies, or zero.
func (f *Fault) EffectiveStatus(status int) int {
	if status >= 300 {
		return status
	}
	return cmp.Or(f.Status, broadCodes[f.Code], broadCodes[f.State], broadCodes[f.Type])
}

// maxDiagnosed bounds the work on a message that echoes a whole request.
const maxDiagnosed = 4 << 10

func (f *Fault) diagnose(status int, h http.Header) Diagnosis {
	original := strings.Join(strings.Fields(f.Message[:min(len(f.Message), maxDiagnosed)]), " ")
	message := strings.ToLower(original)
	d := Diagnosis{Problem: f.problem(status, h, message)}
	for _, phrase := range stockPhrases() {
		if found := phrase.FindString(original); found != "" {
			d.Phrases = append(d.Phrases, strings.Clone(found))
		}
	}
	switch d.Problem {
	case promptTooLong:
		d.readSizes(message)
		d.Input = cmp.Or(d.Input, f.PromptTokens)
		d.Limit = cmp.Or(d.Limit, f.Window)
		if d.Output > 0 && d.Limit-d.Input >= leastUsefulCeiling {
			d.Problem = ceilingOverWindow
		}
	case ceilingTooHigh, requestOverAllowance, creditTooLowForRequest:
		d.readSizes(message)
	case badEffort:
		d.Efforts = effortsListed(message)
	case unknownBeta:
		d.Betas = betaNames.FindAllString(message, 16)
	case unknownField:
		d.readFields(f, message)
	}
	return d
}

// leastUsefulCeiling is the room for output below which a conversation is better compacted than answered.
const leastUsefulCeiling = 4096

// problem goes by a quota's id, then by [signs], then by what the status alone implies.
func (f *Fault) problem(status int, h http.Header, message string) Problem {
	tooMany := status == http.StatusTooManyRequests
	switch {
	case strings.Contains(f.Quota, "openrouter_in_flight_budget"):
		return throttled
	case tooMany && strings.Contains(f.Quota, "PerDay"):
		return quotaSpent
	case tooMany && strings.Contains(f.Quota, "PerMinute"):
		return throttled
	case status == http.StatusForbidden && f.WebPage:
		return firewall
	case f.WebPage:
		return Unrecognized
	}
	if p := f.firstSign(status, message); p != Unrecognized {
		return p
	}
	switch {
	case tooMany && h.Get("Anthropic-Ratelimit-Unified-Status") == "rejected":
		return quotaSpent
	case status == http.StatusPaymentRequired:
		return noCredit
	case status == http.StatusForbidden && f.Moderated:
		return filtered
	case status == http.StatusRequestEntityTooLarge:
		return requestOverAllowance
	case status == http.StatusNotFound && !storedThing.MatchString(message):
		return noSuchModel
	}
	return Unrecognized
}

var (
	// storedThing tells a 404 for something that the request refers to from one for the model or its address.
	// After a slash, such a word is part of the address.
	storedThing = regexp.MustCompile(
		`(^|[^/\w])(response|item|file|conversation|container|vector store|prompt|skill)s?\b|cache`)
	// quoted matches where a provider may echo the request.
	quoted    = regexp.MustCompile("(^|[\\s:=(\\[])('[^']*'|\"[^\"]*\"|`[^`]*`)")
	betaNames = regexp.MustCompile(`\b[a-z][a-z0-9-]{0,60}-20\d\d-?\d\d-?\d\d\b`)
	// effortList matches from where a message begins to list the levels that it takes.
	effortList = regexp.MustCompile(`(supported (values|levels)|must be|should be|one of)[^.}]*`)
	word       = regexp.MustCompile(`[a-z]+`)
)

var signPatterns = compileLazily(func() []string {
	patterns := make([]string, len(signs))
	for i, s := range signs {
		patterns[i] = s.pattern
	}
	return patterns
}()...)

func (f *Fault) firstSign(status int, message string) Problem {
	var texts [3]string // by scope; empty where a scope does not apply
	texts[accounts] = quoted.ReplaceAllString(message, "$1")
	switch status {
	case http.StatusTooManyRequests:
		texts[throttles] = message
	case http.StatusRequestEntityTooLarge:
		texts[throttles] = message
		texts[rejections] = message
	case http.StatusUnauthorized, http.StatusPaymentRequired:
	default:
		texts[rejections] = message
	}
	codes := [...]string{f.Detail, f.Code, f.Type, f.State}
	for i, pattern := range signPatterns() {
		s := &signs[i]
		// Some servers call every 401 an authentication error, and say in words that it is about money.
		misleading := s.problem == badCredential && noMoney.MatchString(texts[accounts])
		for code := range strings.FieldsSeq(s.codes) {
			if slices.Contains(codes[:], code) && !misleading {
				return s.problem
			}
		}
		if pattern != nil && pattern.MatchString(texts[s.scope]) {
			return s.problem
		}
	}
	return Unrecognized
}

var noMoney = regexp.MustCompile(`insufficient (account )?(balance|credits)`)

func (d *Diagnosis) readSizes(message string) {
	for _, pattern := range sizePatterns() {
		match := pattern.FindStringSubmatch(message)
		if match == nil {
			continue
		}
		number := func(name string) int64 {
			at := pattern.SubexpIndex(name)
			if at < 0 {
				return 0
			}
			n, _ := strconv.ParseInt(match[at], 10, 40) // one too long for a count saturates
			return n
		}
		d.Output = number("output")
		d.Limit = number("limit")
		d.Input = max(number("input"), number("total")-d.Output)
		return
	}
}

// readFields finds which fields an error rejects. One that names none that finis knows stays unrecognised.
func (d *Diagnosis) readFields(f *Fault, message string) {
	named := message
	for _, path := range append([]string{f.Param}, f.Locations...) {
		if path != "" {
			named += " parameter: " + strings.ToLower(path)
		}
	}
	d.Fields = optionalFieldsIn(named)
	switch {
	case len(d.Fields) == 0:
		d.Problem = Unrecognized
	case strings.Contains(message, "cannot both be specified"): // temperature and top_p: one must go
		d.Fields = d.Fields[len(d.Fields)-1:]
	case slices.Equal(d.Fields, []string{"max_completion_tokens"}):
		d.Problem = wantsMaxTokens
		d.Fields = nil
	}
}

func effortsListed(message string) (efforts []llm.Effort) {
	for _, name := range word.FindAllString(effortList.FindString(message), -1) {
		if e := llm.Effort(name); slices.Contains(allEfforts, e) && !slices.Contains(efforts, e) {
			efforts = append(efforts, e)
		}
	}
	return efforts
}

// allEfforts is in rising order.
var allEfforts = []llm.Effort{
	llm.EffortNone, llm.EffortMinimal, llm.EffortLow, llm.EffortMedium, llm.EffortHigh, llm.EffortXHigh, llm.EffortMax,
}

// reasonOfStatus is the last resort. OpenRouter says that a model is down by a 502 that its body repeats; a proxy's
// bare 502 says nothing.
func reasonOfStatus(status int, modelDown bool) end.Reason {
	const groqCapacity, anthropicOverloaded, cloudflareTimeout = 498, 529, 524
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden:
		return end.Auth
	case http.StatusPaymentRequired:
		return end.UsageLimit
	case http.StatusTooManyRequests:
		return end.RateLimit
	case http.StatusServiceUnavailable, groqCapacity, anthropicOverloaded:
		return end.Overloaded
	case http.StatusRequestTimeout, http.StatusGatewayTimeout, cloudflareTimeout:
		return end.Timeout
	case http.StatusConflict, http.StatusFailedDependency:
		return end.Error
	}
	switch {
	case modelDown:
		return end.Overloaded
	case status >= 400 && status < 500:
		return end.InvalidRequest
	}
	return end.Error
}

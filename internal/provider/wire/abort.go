package wire

import "github.com/finis/finis/end"

// AbortCall is [Reading.Abort] for a finish value that says that the model's tool call could not be read.
func (r *Reading) AbortCall(native []byte) {
	if r.fault == nil {
		e := end.Ending{
			Reason: end.Error, Source: end.FromProvider, Code: end.MalformedToolCall, Native: SafeToken(native),
		}
		r.fault = &Fault{Stated: e.Fill()}
	}
}

// Package doctor checks the things that finis needs, one at a time, and says how
// to mend each. A finding holds no secret, and none of a provider's own words.
package doctor

import (
	"fmt"
	"strings"
	"time"
)

// checkTimeout bounds each check that waits for something else.
const checkTimeout = 20 * time.Second

// A Status is a check's verdict.
type Status string

// The statuses. Absent is for what is not there, and need not be.
const (
	OK      Status = "ok"
	Absent  Status = "absent"
	Warning Status = "warning"
	Failed  Status = "failed"
)

// A Finding is what one check found.
type Finding struct {
	Check string `json:"check"`
	// Name is that of the provider or the agent.
	Name   string `json:"name,omitzero"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
	Fix    string `json:"fix,omitzero"`
}

// Subject says what was checked.
func (f Finding) Subject() string { return strings.TrimSpace(f.Check + " " + f.Name) }

// Found returns f with a verdict.
func (f Finding) Found(s Status, format string, args ...any) Finding {
	f.Status, f.Detail = s, strings.Join(strings.Fields(fmt.Sprintf(format, args...)), " ")
	return f
}

// Mend returns f with advice.
func (f Finding) Mend(format string, args ...any) Finding {
	f.Fix = fmt.Sprintf(format, args...)
	return f
}

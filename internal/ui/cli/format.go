package cli

import (
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/ui/format"
	"github.com/finis/finis/money"
)

var (
	count, counted, took, when          = format.Count, format.Counted, format.Took, format.When
	witness, machineWords, usageInWords = format.Witness, format.MachineWords, format.UsageInWords
)

func remedy(e end.Ending) string { return format.Remedy(e, time.Now()) }

// nothing fills a cell that has no value.
var nothing = span{dim, "-"}

// cost shows an exact amount. Unknown is never shown as free.
func cost(amount *money.USD) span {
	if amount == nil {
		return dim.of("unpriced")
	}
	return plain.of(amount.Display())
}

func groupStyle(g end.Group) style {
	switch g {
	case end.Finished:
		return green
	case end.CutOff:
		return yellow
	case end.Stopped:
		return blue
	case end.Failed:
		return red
	}
	return purple
}

// summary is an ending's one line, in its group's colour.
func summary(e end.Ending) span { return groupStyle(e.Reason.Group()).of(e.Describe(time.Now())) }

// reason is an ending's one word, in its group's colour.
func reason(r end.Reason) span { return groupStyle(r.Group()).of(string(r)) }

// clip shortens text that a caller chose, so that it cannot stretch a table.
func clip(text string) string {
	const most = 47
	if utf8.RuneCountInString(text) > most {
		return fmt.Sprintf("%.*s…", most, text)
	}
	return text
}

package claude

import (
	"testing"

	"github.com/finis/finis/end"
)

func TestAnAccountThatNeedsItsOwnerIsNotRetried(t *testing.T) {
	for _, kind := range []string{"account_on_hold", "verification_required"} {
		if e := (fault{Kind: kind}).ended("", "api_error").Ending.Fill(); e.Reason != end.Auth || e.Next != end.Fix || e.Native != kind {
			t.Errorf("%s reads as %+v", kind, e)
		}
	}
}

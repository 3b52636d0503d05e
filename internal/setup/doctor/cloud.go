package doctor

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/finis/finis/end"
	"github.com/finis/finis/internal/provider/cloud"
	"github.com/finis/finis/internal/provider/exchange"
	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// cloudAdvice says how to get credentials for a cloud, and which rights they need.
var cloudAdvice = map[string]struct{ signIn, rights string }{
	cloud.Bedrock: {
		signIn: "run `aws sso login` or `aws configure`, or set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, " +
			"or a Bedrock API key in AWS_BEARER_TOKEN_BEDROCK",
		rights: "see that its policy allows bedrock:InvokeModel and bedrock:InvokeModelWithResponseStream on " +
			"your models",
	},
	cloud.Vertex: {
		signIn: "run `gcloud auth application-default login`, or name a service account's file in " +
			"GOOGLE_APPLICATION_CREDENTIALS or credentials_file",
		rights: "check the project's id, enable its Vertex AI API, and give the identity the role roles/" +
			"aiplatform.user",
	},
	cloud.Azure: {
		signIn: "run `az login`, or set AZURE_TENANT_ID, AZURE_CLIENT_ID and AZURE_CLIENT_SECRET, or use a " +
			"managed identity",
		rights: "give the identity the role Cognitive Services OpenAI User on the resource",
	},
}

// inCloud checks a cloud's credentials. The clouds list their models on other hosts, to
// other rights, so it signs an empty call of a model that does not exist, which costs nothing.
func inCloud(ctx context.Context, p exchange.Provider, variable string) Finding {
	f := Finding{Check: "provider", Name: p.Name}
	u, err := exchange.NewUpstream(p)
	if err != nil {
		return f.Found(Failed, "%v", err)
	}
	target := &wire.Target{Provider: p.Name, Model: &llm.Model{Name: "finis-doctor-check"}}
	res := u.Do(ctx, &exchange.Request{Target: target, Body: [][]byte{[]byte(`{"messages":[]}`)}}, &wire.Reading{}, nil)
	defer res.Body.Release()

	advice := cloudAdvice[p.Cloud]
	if variable != "" {
		advice.signIn = "put a valid key in " + variable + ", and restart the daemon"
	}
	missing, isMissing := errors.AsType[*exchange.CredentialError](res.Err)
	lacksRights := p.Cloud != cloud.Bedrock && res.Status == http.StatusForbidden ||
		res.Ending.Native == "PermissionDenied"
	switch {
	case isMissing:
		return f.Found(Failed, "%s", shorten(missing.Error())).Mend("%s", advice.signIn)
	case res.Status == 0:
		return f.Found(Failed, "cannot reach %s or its sign-in: %s", u.Host(), cause(res.Err)).
			Mend("check its region or base_url, and any proxy or firewall between")
	case strings.Contains(res.Said, "not authorized to perform"): // a policy that names its models refuses this one too
		return f.Found(Warning, "%s knows the credentials, which may not call every model", u.Host()).
			Mend("%s", advice.rights)
	case lacksRights:
		return f.Found(Failed, "%s denies access (%d)", u.Host(), res.Status).Mend("%s", advice.rights)
	case res.Ending.Reason == end.Auth:
		return f.Found(Failed, "%s refuses the credentials (%d)", u.Host(), res.Status).Mend("%s", advice.signIn)
	case res.Status != http.StatusBadRequest && res.Status != http.StatusNotFound && res.Status != http.StatusOK:
		return f.Found(Warning, "%s answers %d, so the credentials were not checked", u.Host(), res.Status).
			Mend("try again later")
	}
	return f.Found(OK, "%s takes the credentials", u.Host())
}

// shorten keeps the start of an SDK's account of every place in which it looked, on one line.
func shorten(text string) string {
	const most = 300
	line := strings.Join(strings.Fields(text), " ")
	if len(line) > most {
		return strings.ToValidUTF8(line[:most], "") + "…"
	}
	return line
}

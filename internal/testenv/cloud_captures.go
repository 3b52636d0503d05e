package testenv

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/finis/finis/end"
	"github.com/finis/finis/llm"
)

// A CloudCapture is an answer that another project recorded from Bedrock, Vertex or Azure.
type CloudCapture struct {
	File string
	// Door is the API that answered, such as bedrock-converse-stream.
	Door    string
	Stream  bool
	Status  int
	Headers map[string]string
	// Expect is model-labelled. Usage is nil where the recording has no sound count.
	Expect struct {
		Reason    end.Reason
		Native    string
		Usage     *llm.Usage
		Text      string
		ToolCalls []struct {
			Name      string
			Arguments json.RawMessage
		} `json:"tool_calls"`
		InputTokens int64 `json:"input_tokens"`
	}
	Body []byte `json:"-"`
}

// CloudCaptures reads the recordings in the folder that FINIS_TEST_CLOUD_CAPTURES names.
func CloudCaptures(t testing.TB) []CloudCapture {
	t.Helper()
	dir := os.Getenv("FINIS_TEST_CLOUD_CAPTURES")
	index, err := os.ReadFile(filepath.Join(dir, "index.json"))
	if dir == "" || err != nil {
		Missing(t, "recorded answers of the clouds (set FINIS_TEST_CLOUD_CAPTURES)")
	}
	var all []CloudCapture
	if err := json.Unmarshal(index, &all); err != nil {
		t.Fatal(err)
	}
	for i := range all {
		all[i].Body, err = os.ReadFile(filepath.Join(dir, all[i].File))
		if err != nil {
			t.Fatal(err)
		}
	}
	return all
}

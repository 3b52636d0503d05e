package strict

import (
	"regexp"

	"github.com/finis/finis/llm"
)

var geminiName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_.:-]{0,127}$`)

type geminiContent struct {
	Role  string
	Parts []struct {
		Text                 *string
		Thought              bool
		ThoughtSignature     string
		InlineData, FileData any
		FunctionCall         *struct {
			ID, Name string
			Args     map[string]any
		}
		FunctionResponse *struct {
			ID, Name string
			Response map[string]any
		}
	}
}

func readGemini(c *Conversation, body []byte) {
	var req struct {
		Contents          []geminiContent
		SystemInstruction geminiContent
		Tools             []struct {
			FunctionDeclarations []struct {
				Name, Description    string
				ParametersJSONSchema map[string]any
			}
		}
		ToolConfig       any
		GenerationConfig struct {
			Temperature, TopP           *float64
			TopK, Seed, MaxOutputTokens int32
			StopSequences               []string
			ResponseMimeType            string
			ResponseJSONSchema          any
			ThinkingConfig              struct {
				IncludeThoughts bool
				ThinkingBudget  *int32
				ThinkingLevel   string
			}
		}
	}
	c.dialect = llm.Gemini
	c.decode(body, &req)
	config := req.GenerationConfig
	c.within("temperature", config.Temperature, 2)
	c.demand(len(config.StopSequences) <= 5, "more than 5 stop sequences")
	c.demand(
		config.ThinkingConfig.ThinkingBudget == nil || config.ThinkingConfig.ThinkingLevel == "",
		"both a thinking budget and a level",
	)
	c.head = append(c.head, canonical(req.SystemInstruction.Parts))
	for _, t := range req.Tools {
		for _, f := range t.FunctionDeclarations {
			c.addTool(f.Name, geminiName, f)
		}
	}
	for _, content := range req.Contents {
		c.geminiContent(content)
	}
}

func (c *Conversation) geminiContent(content geminiContent) {
	model := content.Role == "model"
	c.demand(model || content.Role == "user", "the role %q", content.Role)
	c.demand(len(content.Parts) > 0, "a turn without parts")
	follows := len(c.turns) > 0 && c.turns[len(c.turns)-1].model
	for _, p := range content.Parts {
		b := block{Kind: llm.MediaPart, Signature: p.ThoughtSignature}
		switch call, result := p.FunctionCall, p.FunctionResponse; {
		case call != nil:
			b.Kind = llm.CallPart
			b.ID = call.Name + " " + call.ID
			b.Text = canonical(call.Args)
		case result != nil:
			c.demand(follows && result.Response != nil, "results are objects, all in the one turn after their calls")
			b.Kind = llm.ResultPart
			b.ID = result.Name + " " + result.ID
			b.Text = canonical(result.Response)
		case p.Text != nil:
			c.demand(*p.Text != "" || p.ThoughtSignature != "", "an empty text part")
			b.Kind, b.Text = llm.TextPart, *p.Text
		default:
			c.demand(p.InlineData != nil || p.FileData != nil, "a part without data")
		}
		c.add(model, b)
	}
}

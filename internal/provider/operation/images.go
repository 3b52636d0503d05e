package operation

import (
	"cmp"
	"fmt"

	"github.com/finis/finis/internal/provider/wire"
	"github.com/finis/finis/llm"
)

// GPT Image makes 272 to 7,024 tokens of an image of the usual sizes, and more as its area grows.
const (
	usualPixels        = 1536 * 1024
	mostPixels         = 4096 * 4096
	partialImageTokens = 100
	// inputImageTokens is the most for an image to edit, at high fidelity.
	inputImageTokens = 9000
	// textTokens is for what the model writes beside an image.
	textTokens = 2000
)

// imageTokens has the most tokens in one image of a usual size, by quality. Any other quality may mean the highest.
var imageTokens = map[string]int64{"low": 600, "medium": 2200, "high": 8000}

var images = &codec{
	measure: measureImages,
	answer:  shape{result: "data", lastEvent: ".completed", makesImages: true},
}

func measureImages(f *form, facts *wire.Facts) error {
	n, err := f.count("n", 1)
	if err != nil {
		return err
	}
	n = max(n, 1)
	partials, err := f.count("partial_images", 0)
	if err != nil {
		return err
	}
	inputs := elements(jsonOnly(f, "images")) + elements(jsonOnly(f, "image")) + elements(jsonOnly(f, "mask"))
	for _, part := range f.fields {
		if part.isFile {
			inputs++
		}
	}
	each := cmp.Or(imageTokens[f.word("quality")], imageTokens["high"]) * areas(f.word("size"))
	prompt := int64(len(f.raw("prompt")))

	facts.Stream = f.isTrue("stream")
	facts.Work = &wire.Work{
		Likely: wire.Amount{Input: wire.Tokens(prompt) + inputs*inputImageTokens/6, Output: n * each * 3 / 4},
		Most: wire.Amount{
			Input:  n * (prompt + templateTokens + inputs*inputImageTokens),
			Output: n * (each + partials*partialImageTokens + textTokens),
		},
		OutputMedium: llm.Image,
	}
	facts.Work.Likely.Images = n
	facts.Work.Most.Images = n
	return nil
}

// jsonOnly returns a field of a JSON form, in which images are given by URL or id.
func jsonOnly(f *form, name string) []byte {
	if f.boundary != "" {
		return nil
	}
	return f.raw(name)
}

// areas returns how many images of the largest usual size a size such as 1024x1536 covers.
func areas(size string) int64 {
	var width, height int64
	if _, err := fmt.Sscanf(size, "%5dx%5d", &width, &height); err != nil {
		return 1 // the model chooses a usual one
	}
	return (min(max(width*height, 1), mostPixels) + usualPixels - 1) / usualPixels
}

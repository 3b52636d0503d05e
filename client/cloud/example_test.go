package cloud_test

import (
	"context"
	"fmt"
	"log"

	"github.com/finis/finis/client"
	"github.com/finis/finis/client/cloud"
	"github.com/finis/finis/llm"
)

func Example() {
	endpoint, err := client.Open(client.Config{Preset: "bedrock", Cloud: cloud.Settings{Region: "us-east-1"}})
	if err != nil {
		log.Fatal(err)
	}
	res, err := client.New(endpoint).Complete(context.Background(), &llm.Request{
		Model:    "global.anthropic.claude-haiku-5-5",
		Messages: []llm.Message{llm.Say(llm.User, "Why is the sky blue?")},
	})
	fmt.Println(res.Text(), res.Cost, err)
}

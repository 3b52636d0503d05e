package control

import (
	"context"

	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/agents/supervisor"
)

// An Attachment asks for an agent's own terminal interface.
type Attachment struct {
	Ref
	Lock string `json:"lock" jsonschema:"A file on the agent's host. The agent begins no turn while the caller holds an exclusive flock on it."`
	Shell
}

var Attach = declare(Op[Attachment, agent.Terminal]{
	name:    "attach",
	summary: "Give up an idle agent's process, and get the command that opens its conversation in a terminal.",
	access:  ownerOnly,
	needs:   needsSupervisor,
	run:     (*Service).attach,
})

func (s *Service) attach(ctx context.Context, p Principal, in Attachment) (agent.Terminal, error) {
	id, err := s.findAgent(ctx, p, in.ID)
	if err != nil {
		return agent.Terminal{}, err
	}
	return s.Agents.Attach(ctx, id, supervisor.Attachment{By: p.name(), Lock: in.Lock, Env: in.Env})
}

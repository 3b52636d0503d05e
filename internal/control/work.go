package control

import (
	"context"
	"strings"

	"github.com/finis/finis/internal/agents/supervisor"
)

// A DiffQuery chooses an agent's changes.
type DiffQuery struct {
	Ref
	Turn   string `json:"turn,omitzero" jsonschema:"Only what this turn changed."`
	Stat   bool   `json:"stat,omitzero" jsonschema:"Only the files and their counts, with no patch."`
	Binary bool   `json:"binary,omitzero" jsonschema:"Put binary files in the patch, so that git apply can make them."`
}

var Diff = declare(Op[DiffQuery, supervisor.Diff]{
	name:    "diff",
	summary: "Read what an agent has changed, committed or not.",
	access:  ownerAndAgents,
	host:    hostOfAgent[DiffQuery],
	run:     (*Service).diff,
})

func (s *Service) diff(ctx context.Context, p Principal, in DiffQuery) (supervisor.Diff, error) {
	id, err := s.findAgent(ctx, p, in.ID)
	if err != nil {
		return supervisor.Diff{}, err
	}
	var turn supervisor.Result
	if in.Turn != "" {
		turn, err = s.findTurn(ctx, p, in.Turn)
		if err != nil {
			return supervisor.Diff{}, err
		}
	}
	detail := supervisor.TextPatch
	if in.Stat {
		detail = supervisor.CountsOnly
	} else if in.Binary {
		detail = supervisor.BinaryPatch
	}
	return s.Agents.Diff(ctx, id, turn.ID, detail)
}

// A Merging names an agent whose work is to be merged.
type Merging struct {
	Ref
	Into     string `json:"into,omitzero" jsonschema:"The branch. The default is the one that the agent started from."`
	Squash   bool   `json:"squash,omitzero" jsonschema:"Make one commit of all its work."`
	Message  string `json:"message,omitzero" jsonschema:"For the commit of what it left uncommitted, or the squashed one."`
	SendBack bool   `json:"send_back,omitzero" jsonschema:"Give a conflict or a failed check to the agent, as a prompt."`
	Shell
}

var Merge = declare(Op[Merging, supervisor.MergeResult]{
	name:     "merge",
	summary:  "Merge an agent's work, if the result passes its check, and archive the agent.",
	access:   ownerAndAgents,
	needs:    needsSupervisor,
	restrict: (*Service).restrictMerge,
	host:     hostOfAgent[Merging],
	run:      (*Service).merge,
})

func (s *Service) restrictMerge(ctx context.Context, p Principal, _ Merging) error {
	return s.requireFullMode(ctx, p, "merge")
}

func (s *Service) merge(ctx context.Context, p Principal, in Merging) (supervisor.MergeResult, error) {
	id, err := s.findAgent(ctx, p, in.ID)
	if err != nil {
		return supervisor.MergeResult{}, err
	}
	return s.Agents.Merge(ctx, id, supervisor.Merging{
		Into: strings.TrimSpace(in.Into), Squash: in.Squash, Message: in.Message, SendBack: in.SendBack,
		By: p.name(), Env: in.Env,
	})
}

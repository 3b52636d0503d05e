package control

import (
	"context"

	"github.com/finis/finis/internal/gateway"
)

// GetSaid is the owner's alone, since a provider's message may quote any caller's prompt.
var GetSaid = declare(Op[Ref, []gateway.Said]{
	name:    "getSaid",
	summary: "Read the error messages that providers gave a call in the last 15 minutes.",
	access:  ownerOnly,
	run:     (*Service).getSaid,
})

func (s *Service) getSaid(ctx context.Context, p Principal, in Ref) ([]gateway.Said, error) {
	call, err := s.getCall(ctx, p, in)
	if err != nil {
		return nil, err
	}
	return append([]gateway.Said{}, s.Said.Of(call.ID)...), nil
}

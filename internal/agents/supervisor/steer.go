package supervisor

import (
	"context"
	"errors"

	"github.com/finis/finis/internal/agents/agent"
	"github.com/finis/finis/internal/agents/transcript"
	"github.com/finis/finis/internal/agents/turn"
)

// sendNow gives a prompt to the running turn, and returns that turn. It returns
// [agent.ErrTurnOver] if there is none to take it.
func (s *Supervisor) sendNow(ctx context.Context, id string, p Prompt) (Turn, error) {
	taken := make(chan error, 1)
	out := s.ask(ctx, id, steer{p, taken})
	if out.err != nil {
		return Turn{}, out.err
	}
	if <-taken != nil { // a process that has died takes its turn with it
		return Turn{}, agent.ErrTurnOver
	}
	return out.turn, nil
}

// steer is the command. Taken gets the agent's answer.
type steer struct {
	Prompt
	taken chan<- error
}

func (c steer) run(a *actor) outcome {
	if info := a.s.info(a.rec.Kind); !info.Steer {
		return refuse("%s cannot take a prompt in the middle of a turn; leave out --now, or use --replace", info.Name)
	}
	if !a.inPhase(turn.Running) || a.current.State.Intent != nil || a.current.Compact {
		return outcome{err: agent.ErrTurnOver}
	}
	if err := a.log.Room(len(c.Text)); err != nil {
		return refuse("finis cannot keep the prompt: %v", err)
	}
	a.emit(joinTurn{a.process, a.current.ID, c})
	view := a.s.turnView(&a.rec, a.current)
	view.Offset = a.log.Size() // whoever sends this has seen what came before
	return outcome{turn: view}
}

// joinTurn hands a prompt to a running turn. It is also the message that says so.
type joinTurn struct {
	p    *process
	turn string
	steer
}

func (e joinTurn) carryOut(s *Supervisor, id string) {
	s.inOrder(id, e.p, e.turn, func(run *agent.Running) error {
		err := run.Steer(run.Context(), e.Text)
		if err == nil {
			s.post(id, e)
		}
		e.taken <- err
		if errors.Is(err, agent.ErrTurnOver) {
			return nil
		}
		return err
	})
}

func (m joinTurn) apply(a *actor) {
	a.note(transcript.Entry{Turn: m.turn, Kind: transcript.Steer, Name: m.By, Text: m.Text})
	if a.live != nil {
		a.live.speaking = false
	}
}

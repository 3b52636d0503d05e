package control

import "testing"

// deadHosts has every agent on another host, which is down.
type deadHosts struct{ SoleHost }

func (deadHosts) IsOther(string) bool { return true }

func TestNothingIsOfferedWhereNoOrderCouldArrive(t *testing.T) {
	w := newWorld(t)
	for name, c := range map[string]struct {
		mode   Mode
		hosts  Hosts
		orders bool
	}{
		"on its own host":        {Supervising, SoleHost{}, true},
		"with --gateway-only":    {GatewayOnly, SoleHost{}, false},
		"while its host is down": {Supervising, deadHosts{}, false},
	} {
		t.Run(name, func(t *testing.T) {
			s := &Service{Mode: c.mode, Hosts: c.hosts, Agents: w.Agents}
			child := Ref{w.expand("$child")}
			story, err := ReadStory.Do(t.Context(), s, Owner(), StoryQuery{Ref: child, Limit: 1})
			must(t, err)
			_, err = Send.Do(t.Context(), s, Owner(), Message{Ref: child, Prompt: "hi"})
			if story.Offers.Orders != c.orders || (err == nil) != c.orders {
				t.Errorf("the offers are %+v, and a prompt gives %v", story.Offers, err)
			}
		})
	}
}

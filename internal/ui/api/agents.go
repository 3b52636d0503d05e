package api

import "github.com/finis/finis/internal/control"

// Operations on agents. An agent's own token serves for them too.
var (
	Run         = op("run", "POST /agents", "Start an agent and its first turn.", (*control.Service).Run)
	Send        = op("send", "POST /agents/{id}/send", "Queue a prompt, or end the running turn for it.", (*control.Service).Send)
	Resume      = op("resume", "POST /agents/{id}/resume", "Take the last ending's next step.", (*control.Service).Resume)
	Stop        = op("stop", "POST /agents/{id}/stop", "End the running turn and the queued ones.", (*control.Service).Stop)
	ReloadAgent = op("reloadAgent", "POST /agents/{id}/reload", "End the running turn and the process.", (*control.Service).ReloadAgent)
	Rewind      = op("rewind", "POST /agents/{id}/rewind", "Take the conversation back.", (*control.Service).Rewind)
	Permit      = op("permit", "POST /agents/{id}/permit", "Answer a permission request.", (*control.Service).Permit)
	Archive     = op("archive", "POST /agents/{id}/archive", "Stop an agent for good.", (*control.Service).Archive)

	ListAgents   = op("listAgents", "GET /agents", "List agents, those that need attention first.", (*control.Service).ListAgents)
	InspectAgent = op("inspectAgent", "GET /agents/{id}", "Read an agent with its turns.", (*control.Service).InspectAgent)
	Wait         = op("wait", "GET /agents/{id}/wait", "Wait for an agent's last turn, or for one turn.", (*control.Service).Wait)
	GetTurn      = op("getTurn", "GET /turns/{id}", "Read a turn.", (*control.Service).GetTurn)
	Why          = op("why", "GET /why/{id}", "Explain a call, a turn or an agent.", (*control.Service).Why)

	Logs   = stream("logs", "/agents/{id}/logs", "Read or follow the transcript of an agent or a turn.", (*control.Service).Logs)
	Events = stream("events", "/events", "Hear of each change to an agent, without content.", (*control.Service).Events)

	agentOps = []endpoint{Run, Send, Resume, Stop, ReloadAgent, Rewind, Permit, Archive, ListAgents, InspectAgent, Wait, GetTurn, Why, Logs, Events}
)

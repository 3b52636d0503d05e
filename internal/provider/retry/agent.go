package retry

import "time"

// A supervised agent by itself would keep trying for longer than an SDK does, and
// would sit out a rate limit. A call that fails ends its turn, so finis does both for it.

// AgentAttempts is [DefaultAttempts] for an agent. Their delays come to 12 seconds at most.
const AgentAttempts = 6

// ForAgents is [Default] for an agent.
var ForAgents = Backoff{First: Default.First, Max: time.Minute}

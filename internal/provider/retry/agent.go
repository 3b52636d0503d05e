package retry

import "time"

// A supervised agent by itself would keep trying for longer than an SDK does, and
// would sit out a rate limit. A call that fails ends its turn, so finis does both for it.

// AgentAttempts is [DefaultAttempts] for an agent. It is as many as Claude Code makes by itself.
const AgentAttempts = 11

// ForAgents is [Default] for an agent. Its own delays come to 14 seconds at most, so a lasting failure shows soon.
var ForAgents = Backoff{First: Default.First, Max: time.Minute, Plateau: 1600 * time.Millisecond}

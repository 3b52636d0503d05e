package daemon

import (
	"github.com/finis/finis/internal/agents/schedule"
	"github.com/finis/finis/internal/agents/supervisor"
	"github.com/finis/finis/internal/base/home"
	"github.com/finis/finis/internal/base/sqldb"
)

func (b backend) scheduling(h home.Home, db *sqldb.DB, agents *supervisor.Supervisor) schedule.Config {
	return schedule.Config{DB: db, Agents: agents, Host: h.Name(), Dir: h.Path("schedules"), Log: b.log}
}

// Needs implements [cli.Backend].
func (b backend) Needs(named string) (config string, variables []string, err error) {
	getenv := b.getenv
	b.getenv = func(name string) string {
		variables = append(variables, name)
		return getenv(name)
	}
	setup, err := b.Check(named)
	return setup.Config, variables, err
}

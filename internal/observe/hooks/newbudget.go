package hooks

import "context"

// NewBudget lets a key whose budget has changed be announced again in the same period.
func (o *Outbox) NewBudget(ctx context.Context, key int64) error {
	o.checked.Delete(key)
	_, err := o.cfg.DB.Exec(ctx, "DELETE FROM budgets_reached WHERE key_id = ?", key)
	return err
}

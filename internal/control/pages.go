package control

// A Part chooses a stretch of a list, at a cost that does not grow with the list.
type Part struct{ Skip, Limit int }

// A Page is a stretch of a list.
type Page[T any] struct {
	Items []T
	More  bool
}

package wire

// choices follows each of an answer's choices from its first appearance to its finish value. Providers stream them
// in any order, and some start one only when the last has finished.
type choices struct {
	first    choiceState
	others   map[int64]choiceState // nil for nearly every answer
	open     int64
	finished int64
}

type choiceState uint8

const (
	choiceAbsent choiceState = iota
	choiceOpen
	choiceFinished
)

// advance moves a choice on. It never goes back: servers repeat a finished choice in the chunk that has the usage.
func (c *choices) advance(index int64, to choiceState) {
	from := c.first
	if index != 0 {
		from = c.others[index]
	}
	if to <= from {
		return
	}
	if from == choiceOpen {
		c.open--
	}
	if to == choiceOpen {
		c.open++
	} else {
		c.finished++
	}
	if index == 0 {
		c.first = to
		return
	}
	if c.others == nil {
		c.others = map[int64]choiceState{}
	}
	c.others[index] = to
}

// settled reports whether there is a finish value, and no choice that has appeared still lacks one.
func (c *choices) settled() bool { return c.finished > 0 && c.open == 0 }

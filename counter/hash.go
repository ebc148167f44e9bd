package counter

import (
	"github.com/redweir/redweir"
	"github.com/redweir/redweir/internal/keys"
)

// Hash is many counters under one name, such as the likes of every post. They
// take less memory than separate counters, and live on one Cluster node. It is
// safe for concurrent use.
type Hash struct{ template Counter }

// NewHash returns the hash with this name, whose options apply to every field.
// It does no I/O; a bad argument makes its counters' calls fail with
// [redweir.ErrInvalid].
func NewHash(c *redweir.Client, name string, opts ...Option) *Hash {
	n := New(c, name, opts...)
	switch {
	case n.err != nil:
	case n.shared:
		n.layout = bareHash
	default:
		n.keys[0] = keys.Part(n.keys[0], "fields")
	}
	return &Hash{*n}
}

// Field returns one of the hash's counters.
func (h *Hash) Field(field string) *Counter {
	n := h.template
	if n.field = field; !n.shared {
		n.field = ":" + field // never the format version's field
	}
	if n.err == nil {
		n.err = keys.CheckName("field", field)
	}
	return &n
}

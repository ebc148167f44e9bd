package lua

// Traits are what a user's script declares about itself.
type Traits struct {
	// Replayable says that running it twice does no more than running it once.
	Replayable bool
	// ReadOnly says that it writes nothing.
	ReadOnly bool
}

package record

import "time"

// Entry is embedded by the facts that make or remove something with a name. The
// last such fact of a kind and a name is that thing as it is now.
type Entry struct {
	ofBox
	Name string `json:"name"`

	// From the event.
	User string    `json:"-"`
	Time time.Time `json:"-"`
}

// Listing returns e.
func (e *Entry) Listing() *Entry { return e }

// Listed is a fact with an Entry.
type Listed interface {
	Fact
	Listing() *Entry
}

// Removal is a Listed fact that ends what another kind made.
type Removal interface {
	Listed
	Removes() Fact
}

// Kind returns the kind of a fact's events.
func Kind(f Fact) string { return f.kind() }

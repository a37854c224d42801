package reactive

// Fact is a value that is worked out when a hook first asks for it, and then
// holds for the rest of that hook. So does its error.
type Fact[T any] struct {
	find func(*Unit) (T, error)
}

type finding[T any] struct {
	value T
	err   error
}

// NewFact declares a fact that find works out.
func NewFact[T any](find func(*Unit) (T, error)) *Fact[T] {
	return &Fact[T]{find: find}
}

// Of returns the fact's value on u, or why there is none.
func (f *Fact[T]) Of(u *Unit) (T, error) {
	found, ok := u.facts[f].(finding[T])
	if !ok {
		found.value, found.err = f.find(u)
		if u.facts == nil {
			u.facts = map[any]any{}
		}
		u.facts[f] = found
	}
	return found.value, found.err
}

// Known is the Condition that the fact has a value.
func (f *Fact[T]) Known(u *Unit) error {
	_, err := f.Of(u)
	return err
}

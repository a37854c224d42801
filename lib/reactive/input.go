package reactive

// Input gives a value that a handler needs, or the reason why there is none:
// Skip, or an error that tells the operator what is missing.
type Input[T any] func(*Unit) (T, error)

type outcome[T any] struct {
	value T
	err   error
}

// Fact returns an input that is read when a hook first asks for it, and then
// holds for the rest of that hook. So does its error. A fact that writes, sets
// the status or asks for a Result panics, so facts can be read in any order.
func Fact[T any](read func(*Unit) (T, error)) Input[T] {
	key := &read
	return func(u *Unit) (T, error) {
		found, known := u.values[key].(outcome[T])
		if !known {
			u.reading++
			found.value, found.err = read(u)
			u.reading--
			u.values[key] = found
		}
		return found.value, found.err
	}
}

// Result is what one handler, which names it in Gives, hands to others.
type Result[T any] struct{ _ byte } // With no size, two could share an address.

// AnyResult is a *Result of any type.
type AnyResult interface{ isResult() }

func (*Result[T]) isResult() {}

// Set gives the result its value, whatever becomes of its handler afterwards.
func (r *Result[T]) Set(u *Unit, value T) { u.values[r] = value }

// Of is the result as an Input. It runs the result's handler if that has not
// run yet. Unless the handler has Set a value, Of gives the handler's error.
func (r *Result[T]) Of(u *Unit) (T, error) {
	u.mustAct("asks for a handler's result")
	err := u.giver(r).run(u)
	value, set := u.values[r].(T)
	if set && !Fatal(err) {
		err = nil
	}
	return value, err
}

// Has is the condition that an input has a value.
func Has[T any](input Input[T]) Condition {
	return func(u *Unit) error {
		_, err := input(u)
		return err
	}
}

// With hands run its input. Without one, run is not called.
func With[A any](a Input[A], run func(*Unit, A) error) func(*Unit) error {
	return func(u *Unit) error {
		value, err := a(u)
		if err != nil {
			return err
		}
		return run(u, value)
	}
}

// With2 is With for two inputs.
func With2[A, B any](a Input[A], b Input[B], run func(*Unit, A, B) error) func(*Unit) error {
	return With(a, func(u *Unit, first A) error {
		return With(b, func(u *Unit, second B) error { return run(u, first, second) })(u)
	})
}

// With3 is With for three inputs. For more, Gather them in a struct.
func With3[A, B, C any](a Input[A], b Input[B], c Input[C], run func(*Unit, A, B, C) error) func(*Unit) error {
	return With2(a, b, func(u *Unit, first A, second B) error {
		return With(c, func(u *Unit, third C) error { return run(u, first, second, third) })(u)
	})
}

// Gathering is one call of Gather.
type Gathering struct {
	unit *Unit
	err  error
}

// Gather makes one value of several inputs, which build takes with Get. It
// gives the error of the first that has no value, and asks for no later one.
func Gather[T any](u *Unit, build func(*Gathering) T) (T, error) {
	g := &Gathering{unit: u}
	if value := build(g); g.err == nil {
		return value, nil
	}
	var none T
	return none, g.err
}

// Get returns an input's value, or the zero value once the gathering has failed.
func Get[T any](g *Gathering, input Input[T]) (value T) {
	if g.err == nil {
		value, g.err = input(g.unit)
	}
	return value
}

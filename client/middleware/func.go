package middleware

import "context"

// Do runs f if the quotas admit it, and returns its error or the refusal. An error or a panic
// of f counts against a breaker, unless ctx was cancelled.
func (g *Guard) Do(ctx context.Context, key string, f func(context.Context) error) error {
	return g.do(ctx, nil, key, f)
}

func (g *Guard) do(ctx context.Context, input any, key string, f func(context.Context) error) error {
	pass, err := g.EnterWith(ctx, input, key, 1)
	if err != nil {
		return err
	}
	defer pass.Leave(Failed) // counts only if f panics
	ended := Succeeded
	if err = f(pass.Context(ctx)); err != nil {
		ended = Failed
	}
	pass.Leave(outcomeOf(ctx, ended))
	return err
}

// Func wraps f as Do would run it. key picks the counter, and may be nil.
func Func[In, Out any](g *Guard, f func(context.Context, In) (Out, error), key func(In) string) func(context.Context, In) (Out, error) {
	return func(ctx context.Context, in In) (out Out, err error) {
		err = g.do(ctx, in, keyOf(key, in), func(ctx context.Context) (err error) {
			out, err = f(ctx, in)
			return err
		})
		return out, err
	}
}

// Fallback wraps f, usually from Func, so that fallback answers whenever f is refused or
// fails. It is told the cause, and may return it. A breaker still learns of f's failures.
func Fallback[In, Out any](
	f func(context.Context, In) (Out, error),
	fallback func(ctx context.Context, in In, cause error) (Out, error),
) func(context.Context, In) (Out, error) {
	return func(ctx context.Context, in In) (Out, error) {
		out, err := f(ctx, in)
		if err != nil {
			return fallback(ctx, in, err)
		}
		return out, nil
	}
}

func keyOf[In any](key func(In) string, in In) string {
	if key == nil {
		return ""
	}
	return key(in)
}

package builtin

// A body must not outlive its statement, nor outgrow its memory. Apply sees to both between one row and
// the next. Within a row the body does: it calls spend in any loop that may run long, and reserve
// before it builds a value that may be much larger than its arguments.

import (
	"cmp"
	"context"
	"strings"
	"unicode/utf8"

	"lacuna/internal/memory"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

const (
	// maxStringBytes and maxArrayElements cap what one call may build, whatever memory there is.
	maxStringBytes   = 256 << 20
	maxArrayElements = 1 << 24
	// stepsBetweenChecks is a few milliseconds' work at most. A step is about a byte read.
	stepsBetweenChecks = 1 << 16
	// uncountedBytes is too little to tell the statement's account of.
	uncountedBytes = 1 << 10
	// spareBytes may be held beyond need, to spare the account a call for each row.
	spareBytes = 128 << 10
	// foldedBytes bounds the constants that planning makes, since plans are kept.
	foldedBytes = 8 << 20
)

// FoldingEnv is for computing constants while a statement is planned. A call that would
// make a large one fails, and so is left to the executor. The context may be nil.
func FoldingEnv(ctx context.Context, style *types.Style) *Env {
	ctx = cmp.Or(ctx, context.Background())
	return &Env{Context: ctx, Style: style, Memory: memory.New(0).Open(ctx, memory.Statements, foldedBytes)}
}

// Err returns why the statement was cancelled, or nil.
func (e *Env) Err() error {
	if e != nil && e.Context != nil && e.Context.Err() != nil {
		return sqlerr.From(context.Cause(e.Context))
	}
	return nil
}

// Allow returns an error if the statement was cancelled, or could not have that many more bytes.
func (e *Env) Allow(bytes int64) error {
	if err := e.Err(); err != nil || e == nil {
		return err
	}
	holder := e.Memory.NewHolder()
	defer holder.Release()
	return holder.Grow(bytes)
}

// Apply is Scalar under the statement's limits. The result counts against its memory until Forget.
func (c *Call) Apply(args []types.Value) (types.Value, error) {
	if err := c.Env.Err(); err != nil {
		return types.Null, err
	}
	if c.ResultType.Rep() < types.RepString || c.Env == nil {
		return c.Scalar(c, args)
	}
	c.applied = true
	value, err := c.Scalar(c, args)
	if err != nil {
		return types.Null, err
	}
	if c.Extracts {
		if part := len(value.Str()); value.Rep() != types.RepString || part > uncountedBytes && 2*part >= len(args[0].Str()) ||
			args[0].Rep() == types.RepString && len(args[0].Str()) <= uncountedBytes {
			return value, nil
		}
		// A small part must not keep a large whole alive, uncounted.
		value = types.NewString(strings.Clone(value.Str()))
	}
	bytes := value.Bytes()
	if bytes > types.MaxValueBytes {
		return types.Null, types.ValueTooLarge()
	}
	if c.made += int64(bytes); c.made > uncountedBytes && c.made > c.holder().Held() || c.reserved {
		c.reserved = false
		return value, c.holder().Resize(c.made + min(c.made/4, spareBytes))
	}
	return value, nil
}

func (c *Call) holder() *memory.Holder {
	if c.results == nil {
		c.results = c.Env.Memory.NewHolder()
	}
	return c.results
}

// Made returns the bytes of the results since Forget.
func (c *Call) Made() int64 { return c.made }

// Forget says that the results so far are no longer kept.
func (c *Call) Forget() {
	if c.made = 0; c.results != nil {
		c.results.Release()
	}
}

// Renew is Forget for a call that will soon make as much again.
func (c *Call) Renew() {
	if c.made = 0; c.results != nil && c.results.Held() > spareBytes {
		c.Forget()
	}
}

// spend counts work, and now and then returns why the statement was cancelled.
func (c *Call) spend(steps int) error {
	if c.steps += steps; c.steps < stepsBetweenChecks {
		return nil
	}
	c.steps = 0
	return c.Env.Err()
}

// reserve says how much the result that is being built will take, or has taken so far.
func (c *Call) reserve(bytes int64) error {
	switch {
	case bytes <= uncountedBytes:
		return nil
	case bytes > types.MaxValueBytes:
		return types.ValueTooLarge()
	case !c.applied:
		return c.Env.Allow(bytes) // no one would give it back
	}
	c.reserved = true
	if err := c.Env.Err(); err != nil {
		return err
	}
	return c.holder().Resize(max(c.made+bytes, c.holder().Held()))
}

func checkLength(bytes int64) error {
	if bytes > maxStringBytes {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "requested length too large")
	}
	return nil
}

func (c *Call) reserveText(bytes int64) error {
	if err := checkLength(bytes); err != nil {
		return err
	}
	return c.reserve(bytes)
}

func checkElements(count int) error {
	if count < 0 || count > maxArrayElements {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "array size exceeds the maximum allowed (%d)", maxArrayElements)
	}
	return nil
}

func (c *Call) reserveElements(count int) error {
	if err := checkElements(count); err != nil {
		return err
	}
	return c.reserve(int64(count) * types.ValueBytes)
}

// style is the statement's, with what is parsed under it counting as this call's result.
func (c *Call) style() *types.Style {
	if c.parsing == nil {
		c.parsing = &types.Style{}
	}
	allow := c.parsing.Allow
	if allow == nil {
		allow = c.reserve
	}
	if c.Env != nil && c.Env.Style != nil {
		*c.parsing = *c.Env.Style
	}
	c.parsing.Allow = allow
	return c.parsing
}

// eachPiece hands over a text in pieces of whole characters, for work that is linear but slow.
func (c *Call) eachPiece(s string, work func(piece string) error) error {
	for s != "" {
		end := min(len(s), stepsBetweenChecks)
		for limit := min(len(s), end+utf8.UTFMax); end < limit && !utf8.RuneStart(s[end]); {
			end++
		}
		if err := c.spend(end); err != nil {
			return err
		}
		if err := work(s[:end]); err != nil {
			return err
		}
		s = s[end:]
	}
	return nil
}

// mapText is convert(s), for a conversion that can be done piece by piece.
func (c *Call) mapText(s string, convert func(piece string) string) (string, error) {
	if len(s) <= stepsBetweenChecks {
		return convert(s), nil
	}
	if err := c.reserve(int64(len(s))); err != nil {
		return "", err
	}
	var out strings.Builder
	out.Grow(len(s))
	err := c.eachPiece(s, func(piece string) error { return c.write(&out, convert(piece)) })
	return out.String(), err
}

// write adds to a result whose size is not known beforehand.
func (c *Call) write(out *strings.Builder, s string) error {
	if size := out.Len() + len(s); size > out.Cap() || size > maxStringBytes {
		if err := c.reserveText(int64(size)); err != nil {
			return err
		}
	}
	out.WriteString(s)
	return c.spend(1 + len(s))
}

// index is strings.Index, which for a long part can take the product of the two lengths.
func (c *Call) index(s, part string) (int, error) {
	head := part[:min(len(part), 64)]
	for from := 0; ; from++ {
		window := s[from:min(len(s), from+stepsBetweenChecks+len(head))]
		at := strings.Index(window, head)
		switch {
		case at < 0 && from+len(window) == len(s):
			return -1, nil
		case at < 0:
			at = stepsBetweenChecks
		case strings.HasPrefix(s[from+at:], part):
			return from + at, c.spend(at + len(part))
		}
		if err := c.spend(at + len(part)); err != nil {
			return -1, err
		}
		from += at
	}
}

// split hands over the parts of s between separators, which are not empty.
func (c *Call) split(s, separator string, each func(part string) error) error {
	for {
		at, err := c.index(s, separator)
		if err != nil {
			return err
		}
		if at < 0 {
			return each(s)
		}
		if err := each(s[:at]); err != nil {
			return err
		}
		s = s[at+len(separator):]
	}
}

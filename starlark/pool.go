package starlark

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.starlark.net/starlark"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/value"
	"github.com/ruflo-engine/ruflo/starlark/lang"
)

// poolValue is the result of pool().
type poolValue struct{ engine.Pool }

func (poolValue) Type() string          { return "pool" }
func (poolValue) Freeze()               {}
func (poolValue) Truth() starlark.Bool  { return true }
func (poolValue) Hash() (uint32, error) { return 0, fmt.Errorf("unhashable type: pool") }

func (p poolValue) String() string {
	return fmt.Sprintf("pool(%d, rate = %q, per_key = %s)", p.Size, p.FormatRate(), starlark.Bool(p.PerKey))
}

func builtinPool(c Call) (starlark.Value, error) {
	var size starlark.Value
	var rate string
	var pool engine.Pool
	err := c.Unpack("size??", &size, "rate??", &rate, "per_key??", &pool.PerKey)
	if err == nil && size == nil && rate == "" {
		err = lang.NewError("pool() requires a size, a rate or both", `write pool(8, rate = "500/m")`)
	}
	if err == nil && size != nil {
		pool.Size, err = parsePoolSize("size", size)
	}
	if err == nil && rate != "" {
		pool.Rate, pool.Period, err = parseRate(rate)
	}
	return poolValue{pool}, err
}

func parsePoolSize(subject string, argument starlark.Value) (int, error) {
	v, err := ExportArgument(argument)
	if err != nil {
		return 0, fmt.Errorf("%s: %w", subject, err)
	}
	return option{subject, v}.parseCount(1)
}

// parseRate parses "COUNT/PERIOD". A period that is only a unit, as in "500/m", means one of that unit.
func parseRate(text string) (count int, period time.Duration, err error) {
	countText, periodText, _ := strings.Cut(strings.ReplaceAll(text, " ", ""), "/")
	if strings.IndexAny(periodText, "0123456789.") != 0 && periodText != "" {
		periodText = "1" + periodText
	}
	if count, err = strconv.Atoi(countText); err == nil {
		period, err = action.ParseDuration(value.String(periodText))
	}
	if err != nil || count < 1 || period <= 0 {
		return 0, 0, lang.NewError(fmt.Sprintf("rate must be a positive integer and a period, not %q", text), `write "10/s", "500/m", "1000/h", "5000/d" or "100/15m"`)
	}
	return count, period, nil
}

// parsePools parses a dict from names to sizes or pool() values.
func parsePools(argument starlark.Value) (map[string]engine.Pool, error) {
	dict, isDict := argument.(*starlark.Dict)
	if !isDict {
		return nil, lang.NewError("pools must be a dict, not a value of type "+argument.Type(), `write pools = {"db": 2}`)
	}
	pools := map[string]engine.Pool{}
	for key, v := range dict.Entries() {
		name, isString := starlark.AsString(key)
		if !isString {
			return nil, fmt.Errorf("the name of a pool must be a string, not a value of type %s", key.Type())
		}
		pool, isPool := v.(poolValue)
		err := checkName("a pool", name)
		if err == nil && !isPool {
			pool.Size, err = parsePoolSize("the size of pool "+name, v)
		}
		if err != nil {
			return nil, err
		}
		pools[name] = pool.Pool
	}
	return pools, nil
}

// setPools adds flow(pools=) to the project's pools, and replaces those with the same names.
func (e *evaluation) setPools(argument starlark.Value) error {
	pools, err := parsePools(argument)
	for name, pool := range pools {
		putLazily(&e.flow.Settings.Pools, name, pool)
	}
	return err
}

// parsePoolOption parses step(pool=), which is a name or a dict from names to weights.
func (o option) parsePoolOption() (name string, weights map[string]int, err error) {
	entries, isDict := o.value.(value.Dict)
	if !isDict {
		text, _ := o.value.(value.String)
		return string(text), nil, o.checkType(action.String | action.Dict | action.Nullable)
	}
	for _, entry := range entries {
		weight, err := option{"the weight of pool " + entry.Key, entry.Value}.parseCount(1)
		if err != nil {
			return "", nil, err
		}
		putLazily(&weights, entry.Key, weight)
	}
	return "", weights, nil
}

func (opts *options) listPools() []string {
	if opts.Pool != "" {
		return []string{opts.Pool}
	}
	return slices.Sorted(maps.Keys(opts.poolWeights))
}

// checkPools returns an error if opts names a pool that does not exist, or that can never grant its weight.
func (e *evaluation) checkPools(opts options) error {
	pools := e.flow.Settings.Pools
	for _, name := range opts.listPools() {
		pool, isDeclared := pools[name]
		if !isDeclared {
			return lang.NewError(fmt.Sprintf("there is no pool %q%s", name, lang.FormatSuggestion(name, slices.Sorted(maps.Keys(pools)))),
				fmt.Sprintf("declare it with its size: flow(pools = {%q: 2}), or project(pools = {%[1]q: 2}) in project.star for all runs", name))
		}
		for _, limit := range [...]int{pool.Size, pool.Rate} {
			if weight := opts.poolWeights[name]; limit > 0 && weight > limit {
				return fmt.Errorf("the weight of pool %s is %d, but the pool grants at most %d permits, so the step could never start", name, weight, limit)
			}
		}
	}
	return nil
}

// setStepPools completes the pool options of d. A parent and its children may each set one of pool and
// pool_key, so only a top-level step without a function is checked for both.
func (s *scope) setStepPools(d *stepDecl, opts options) error {
	step := d.step
	if opts.Pool == "" && opts.poolWeights == nil && opts.poolKey == "" {
		return nil
	}
	template := step.EditTemplate()
	step.PoolWeights, template.PoolKey = opts.poolWeights, opts.poolKey
	if s.maskText != nil && !s.inFunction() { // the executor masks those of children
		template.PoolKey = s.maskText(step.PoolKey)
	}
	if err := s.checkPools(opts); err != nil || s.inFunction() || !step.Kind.HasSideEffects() {
		return err
	}
	names := opts.listPools()
	index := slices.IndexFunc(names, func(name string) bool { return s.flow.Settings.Pools[name].PerKey })
	if index >= 0 && opts.poolKey == "" {
		return lang.NewError("pool "+names[index]+" has per_key = True, so the step must set pool_key", "add pool_key = a string or an int")
	}
	if index < 0 && opts.poolKey != "" && slices.ContainsFunc(d.options, func(o option) bool { return o.name == "pool_key" }) {
		return lang.NewError("pool_key has no effect, because the step uses no pool with per_key = True", "declare the pool as pool(1, per_key = True)")
	}
	return nil
}

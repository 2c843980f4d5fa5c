package starlark

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/ruflo-engine/ruflo/engine"
	"github.com/ruflo-engine/ruflo/engine/action"
	"github.com/ruflo-engine/ruflo/engine/value"
	"github.com/ruflo-engine/ruflo/starlark/lang"
)

var (
	// defaultKeywords are the options of a step that flow(defaults=) can set.
	defaultKeywords = []string{
		"run_on", "timeout", "retries", "retry_delay", "backoff", "max_delay", "allow_failure",
		"pool", "pool_key", "heartbeat", "once", "cache", "sensitive", "queue", "incremental",
	}
	stepKeywords = slices.Concat([]string{"needs", "when"}, defaultKeywords,
		[]string{"undo", "cleanup", "inputs", "outputs", "description"})
)

type option struct {
	name  string
	value value.Value
}

func (o option) checkType(types action.Type) error {
	if _, isDict := o.value.(value.Dict); !isDict && value.HasReference(o.value) {
		return lang.NewError(o.name+" is required at evaluation time, so it cannot be a reference",
			"declare the step inside a function passed to call(), which receives resolved values")
	}
	if !types.Accepts(o.value) {
		return newTypeError(o.name, types, o.value)
	}
	return nil
}

func newTypeError(subject string, types action.Type, v value.Value) error {
	if value.IsNone(v) {
		return fmt.Errorf("%s must be %s, not None", subject, types&^action.Nullable)
	}
	return fmt.Errorf("%s must be %s, not the %s %s", subject, types&^action.Nullable, v.Type(), formatBrief(v))
}

func (o option) parseString() (string, error) {
	text, _ := o.value.(value.String)
	return string(text), o.checkType(action.String | action.Nullable)
}

// parseKey returns a string or an int as text, after quoting an empty string so that the result is never empty.
func (o option) parseKey() (string, error) {
	if err := o.checkType(action.String | action.Int); err != nil {
		return "", err
	}
	key, err := value.Text(o.value)
	if len(key) > maxNameBytes {
		return "", fmt.Errorf("%s is limited to 1,000 bytes, and this one has %d", o.name, len(key))
	}
	return cmp.Or(key, `""`), err
}

func (o option) parseBool() (bool, error) {
	flag, _ := o.value.(value.Bool)
	return bool(flag), o.checkType(action.Bool | action.Nullable)
}

func (o option) parseCount(minimum int) (int, error) {
	if err := o.checkType(action.Int); err != nil {
		return 0, err
	}
	n, fits := o.value.(value.Int)
	if !fits || int(n) < minimum || n > math.MaxInt32 {
		return 0, fmt.Errorf("%s must be between %d and %d, not %s", o.name, minimum, math.MaxInt32, formatBrief(o.value))
	}
	return int(n), nil
}

func (o option) parseDuration() (time.Duration, error) {
	if err := o.checkType(action.Duration); err != nil {
		return 0, err
	}
	d, err := action.ParseDuration(o.value)
	if err != nil {
		return 0, fmt.Errorf("%s: %w", o.name, err)
	}
	return d, nil
}

// parseLimit returns a positive duration, or 0 for None, which means no limit.
func (o option) parseLimit() (time.Duration, error) {
	if value.IsNone(o.value) {
		return 0, nil
	}
	d, err := o.parseDuration()
	if err == nil && d == 0 {
		err = lang.NewError(o.name+" must be more than zero", "None means no limit")
	}
	return d, err
}

func (o option) parseFactor() (float64, error) {
	factor, _ := o.value.(value.Float)
	if n, isInt := o.value.(value.Int); isInt {
		factor = value.Float(n)
	} else if d, isDecimal := o.value.(value.Decimal); isDecimal {
		factor = value.Float(d.Float64())
	}
	err := o.checkType(action.Int | action.Float)
	if err == nil && !(factor >= 1 && factor <= math.MaxInt32) {
		err = fmt.Errorf("%s multiplies the delay, so it must be 1 or more, not %s", o.name, formatBrief(o.value))
	}
	return float64(factor), err
}

func (o option) parseEntries() (entries []option, err error) {
	dict, isDict := o.value.(value.Dict)
	if !isDict {
		return nil, newTypeError(o.name, action.Dict, o.value)
	}
	for _, entry := range dict {
		entries = append(entries, option{entry.Key, entry.Value})
	}
	return entries, nil
}

func (o option) parseChoice[T ~string](choices ...T) (T, error) {
	text, err := o.parseString()
	if err != nil || slices.Contains(choices, T(text)) {
		return T(text), err
	}
	var names []string
	for _, c := range choices {
		names = append(names, string(c))
	}
	return "", newChoiceError(o.name, text, names)
}

type options struct {
	engine.Policy
	runOn       engine.RunOn
	cache       *engine.CachePolicy
	poolWeights map[string]int
	poolKey     string
}

func newDefaultOptions() options {
	return options{Timeout: 5 * time.Minute, DefaultTimeout: true, RetryDelay: 5 * time.Second, Backoff: 1, MaxDelay: time.Hour}
}

func (opts *options) setOption(o option) (err error) {
	switch o.name {
	case "run_on":
		if opts.runOn, err = o.parseChoice("success", engine.OnNoFailure, engine.OnAnySuccess, engine.OnFailure, engine.OnAlways); opts.runOn == "success" {
			opts.runOn = engine.OnSuccess
		}
	case "timeout":
		opts.Timeout, err = o.parseLimit()
		opts.OwnTimeout, opts.DefaultTimeout = true, false
	case "retries":
		opts.Retries, err = o.parseCount(0)
		opts.OwnRetries = true
	case "retry_delay":
		opts.RetryDelay, err = o.parseDuration()
	case "backoff":
		opts.Backoff, err = o.parseFactor()
	case "max_delay":
		opts.MaxDelay, err = o.parseDuration()
	case "allow_failure":
		opts.AllowFailure, err = o.parseBool()
	case "pool":
		opts.Pool, opts.poolWeights, err = o.parsePoolOption()
	case "pool_key":
		if opts.poolKey = ""; !value.IsNone(o.value) {
			opts.poolKey, err = o.parseKey()
		}
	case "heartbeat":
		opts.Heartbeat, err = o.parseLimit()
		opts.OwnHeartbeat = true
	case "incremental":
		opts.Incremental, err = o.parseBool()
	case "once":
		opts.Once, err = o.parseBool()
	case "sensitive":
		opts.Sensitive, err = o.parseBool()
	case "queue":
		opts.Queue, err = o.parseString()
	case "cache":
		opts.cache, err = o.parseCachePolicy()
	}
	return err
}

func (o option) parseCachePolicy() (*engine.CachePolicy, error) {
	if isEnabled, isFlag := o.value.(value.Bool); isFlag || value.IsNone(o.value) {
		if !isEnabled {
			return nil, nil
		}
		return &engine.CachePolicy{Own: true}, nil
	}
	age, err := o.parseLimit()
	return &engine.CachePolicy{MaxAge: age, Own: true}, err
}

func (opts *options) markAsDefaults() {
	opts.OwnTimeout, opts.OwnRetries, opts.OwnHeartbeat = false, false, false
	if opts.cache != nil {
		opts.cache.Own = false
	}
}

// selectInherited returns the flow defaults that apply to step. The decider ignores the
// default timeout and retries for waits and parent steps.
func (opts options) selectInherited(step *engine.Step) options {
	doesWork := step.Kind == engine.KindWork || step.Kind == engine.KindFunction
	if step.Role == "" && doesWork {
		return opts
	}
	inherited := options{
		Timeout: opts.Timeout, DefaultTimeout: opts.DefaultTimeout, Incremental: opts.Incremental,
		Retries: opts.Retries, RetryDelay: opts.RetryDelay, Backoff: opts.Backoff, MaxDelay: opts.MaxDelay,
	}
	if doesWork {
		inherited.Queue = opts.Queue
	}
	return inherited
}

// resolveConflicts rejects conflicting options, and drops a default that conflicts with an option of d.
func (opts *options) resolveConflicts(d *stepDecl) error {
	if opts.Once && opts.Sensitive {
		return lang.NewError("a step cannot be both once and sensitive", "a sensitive result is not stored, so a resume has to run the step again")
	}
	if opts.Once && opts.Retries > 0 {
		if opts.OwnRetries {
			return lang.NewError("a step with once = True never starts twice, so it cannot have retries", "remove one of the two")
		}
		opts.Retries = 0
	}
	// The executor skips the cache for these if it is the flow's default, and reports why.
	if isOwn := opts.cache != nil && opts.cache.Own; isOwn && (len(d.hooks) > 0 || opts.Sensitive) {
		return lang.NewError("a step with undo, cleanup or sensitive cannot be cached", "its result is valid only during the run; remove cache")
	} else if isOwn && opts.Once {
		return lang.NewError("a once step cannot be cached, because a hit would skip its effect", "set cache = False or once = False")
	}
	if opts.Retries == 0 {
		opts.RetryDelay, opts.Backoff, opts.MaxDelay = 0, 0, 0
	}
	return nil
}

func newChoiceError(subject, actual string, choices []string) error {
	return lang.NewError(fmt.Sprintf("%s cannot be %q%s", subject, actual, lang.FormatSuggestion(actual, choices)),
		`it is one of "`+strings.Join(choices, `", "`)+`"`)
}

func newKeywordError(callee, keyword string, known []string) error {
	suggestion := lang.FormatSuggestion(keyword, known)
	if alias := getKeywordAliases()[keyword]; slices.Contains(known, alias) {
		suggestion = lang.FormatSuggestion(alias, known)
	}
	hint := "the valid options are " + strings.Join(known, ", ")
	switch {
	case callee == "flow()" && slices.Contains(defaultKeywords, keyword):
		hint = fmt.Sprintf("to set it for every step, write flow(defaults = {%q: ...})", keyword)
	case callee == "step()" && slices.Contains([]string{"args", "cwd", "env", "ok_codes", "stdin", "workdir"}, keyword):
		hint = fmt.Sprintf("it belongs to the action: step(name, shell(command, %s = ...))", cmp.Or(getKeywordAliases()[keyword], keyword))
	case slices.Contains(stepKeywords, keyword) && !strings.HasPrefix(callee, "flow(d"):
		hint = fmt.Sprintf("%s is an option of a step: step(name, action, %[1]s = ...)", keyword)
	}
	return lang.NewError(fmt.Sprintf("%s has no option %s%s", callee, keyword, suggestion), hint)
}

// getKeywordAliases maps option names from other workflow tools to ruflo's keywords.
func getKeywordAliases() map[string]string {
	return map[string]string{
		"depends_on": "needs", "depends": "needs", "deps": "needs", "after": "needs", "requires": "needs",
		"retry": "retries", "max_retries": "retries", "attempts": "retries", "condition": "when",
		"continue_on_error": "allow_failure", "cwd": "workdir", "dir": "workdir", "cmd": "command",
		"params": "query", "data": "body", "cron": "schedule", "concurrency": "parallel",
	}
}

package value

type (
	// Ref is a field of a step's result. An empty Field refers to the step's handle.
	Ref struct{ Step, Field string }
	// Secret is read from the environment when an attempt starts.
	Secret struct {
		Name string
		// IsSet is true if the variable was non-empty when env() was evaluated. It is not serialized.
		IsSet bool `json:"-"`
	}
	// RunError refers to the run's failure message or, with LogTail, to the last output of the step that failed.
	RunError struct{ LogTail bool }
	// Op is a deferred operation with at least one reference among its operands. Only the Operator interprets its Name.
	Op struct {
		Name     string
		Operands []Value
	}
	// Template is a string that is concatenated from parts with different origins.
	Template []Part
)

// The names of the Ops that select an element of a value.
const (
	OpIndex     = "index"
	OpAttribute = "attribute"
)

// OpQuote is the name of the Op that quotes its operand as one shell word.
const OpQuote = "quote"

// EmptyAfterSlash is the Reference of a Part that records an empty string
// appended to a slash, after a reference. Stored fingerprints include it.
const EmptyAfterSlash = String("")

type Origin uint8

const (
	// OriginLiteral text is a literal in the flow's source, or a result of quote() or raw().
	OriginLiteral Origin = iota
	// OriginTainted text is external data (a parameter, a file name, a function's argument) that was already a string
	// when it was concatenated.
	OriginTainted
	// OriginReference text is the value of a reference.
	OriginReference
)

// Part is one segment of a Template. An OriginReference part has Reference set until it is resolved, and Text
// afterwards.
type Part struct {
	Origin Origin
	// Trusted is true for tainted text that cannot inject code: it has no shell metacharacters, or only those from the
	// flow's source or a formatter.
	Trusted bool
	// URLEncoded is true for data that is already percent-encoded.
	URLEncoded bool
	// FromSQLFile is true for tainted text that was read from a .sql file.
	FromSQLFile bool
	Text        string
	Reference   Value
}

// normalize returns the value that represents t in a fingerprint: Trusted text becomes OriginLiteral, and a single part
// that is not a reference becomes a String.
func (t Template) normalize() Value {
	normalized := make(Template, 0, len(t))
	for _, part := range t {
		if part.Trusted && part.Text == "" {
			continue
		} else if part.Trusted {
			part = Part{Text: part.Text}
		}
		if last := len(normalized) - 1; last >= 0 && part.Origin == OriginLiteral && normalized[last].Origin == OriginLiteral {
			normalized[last].Text += part.Text
		} else {
			normalized = append(normalized, part)
		}
	}
	if len(normalized) == 1 && normalized[0].Origin != OriginReference {
		return String(normalized[0].Text)
	}
	return normalized
}

// Operator evaluates an Op whose operands are resolved.
type Operator func(name string, operands []Value) (Value, error)

func (Ref) Type() string      { return "reference" }
func (Secret) Type() string   { return "secret" }
func (RunError) Type() string { return "reference" }
func (Op) Type() string       { return "reference" }
func (Template) Type() string { return "string" }

// Walk calls visit for v and for every value inside it, outermost first.
func Walk(v Value, visit func(Value)) {
	visit(v)
	switch v := v.(type) {
	case List:
		for _, item := range v {
			Walk(item, visit)
		}
	case Dict:
		for _, entry := range v {
			Walk(entry.Value, visit)
		}
	case Struct:
		for _, entry := range v {
			Walk(entry.Value, visit)
		}
	case Op:
		for _, operand := range v.Operands {
			Walk(operand, visit)
		}
	case Template:
		for _, part := range v {
			if part.Reference != nil {
				Walk(part.Reference, visit)
			}
		}
	}
}

// HasReference reports whether any part of v is known only at run time.
func HasReference(v Value) bool {
	found := false
	Walk(v, func(v Value) {
		switch v.(type) {
		case Ref, Secret, RunError:
			found = true
		}
	})
	return found
}

// FindFirst returns the first T that Walk visits in v.
func FindFirst[T Value](v Value) (first T, found bool) {
	Walk(v, func(v Value) {
		if !found {
			first, found = v.(T)
		}
	})
	return first, found
}

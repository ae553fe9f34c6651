// Package tool is the one way in: it turns typed functions into tools, and gives every call its
// grant, its limits, its span and its line in the audit log.
//
// A shape is a Go type seen as JSON; both a tool's schemas and the decoding of its arguments come from it.
// A registry holds a project's tools. A slot is the right to run one call now: there are concurrent_queries of them.
package tool

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"reflect"

	"cairn/internal/access"
	"cairn/internal/jsonopt"
)

// Spec is how a tool presents itself to a model.
type Spec struct {
	Name, Title, Description string
	// Acts marks a tool that changes something. The registry refuses it.
	Acts bool
}

// Tool is a function that a model may call.
type Tool struct {
	Spec
	in, out *shape
	// bind decodes the arguments.
	bind func(arguments jsontext.Value) (bound, error)
}

// bound is a tool with its decoded arguments.
type bound struct {
	work Work
	// arguments points to the tool's In. ignored names what was sent besides.
	arguments any
	ignored   []string
}

// Work is what a call does once it has been let in.
type Work = func(ctx context.Context, grant *access.Grant) (any, error)

// Summary is what the audit log keeps of a reply. It holds no result values.
type Summary struct {
	Declined    bool
	Reason, SQL string
	Rows        int
}

// New makes a tool whose schemas are derived from the structs In and Out.
//
// A field is named by its json tag, and is optional when that says omitzero or omitempty. The tag
// doc describes it; min, max, maxLength, pattern and maxItems bound it, or the values of a list or a map.
// Numbers inside an any arrive as json.Number.
//
// A problem.List from run is shown to the caller, and any other error only to the log. Out may
// implement json.Marshaler, and interface{ Summary() Summary } for the audit log.
func New[In, Out any](spec Spec, run func(ctx context.Context, grant *access.Grant, in In) (Out, error)) *Tool {
	t := &Tool{Spec: spec, in: shapeOf(reflect.TypeFor[In](), nil), out: shapeOf(reflect.TypeFor[Out](), nil)}
	t.bind = func(arguments jsontext.Value) (bound, error) {
		var in In
		ignored, err := decode(arguments, t.in, reflect.ValueOf(&in).Elem())
		work := func(ctx context.Context, grant *access.Grant) (any, error) { return run(ctx, grant, in) }
		return bound{work, &in, ignored}, err
	}
	return t
}

// InputSchema returns the JSON Schema of the arguments.
func (t *Tool) InputSchema() map[string]any { return t.in.schema(false) }

// OutputSchema returns the JSON Schema of a successful reply.
func (t *Tool) OutputSchema() map[string]any { return t.out.schema(true) }

// encode writes a reply. One that has its JSON ready is not scanned again.
func encode(value any) ([]byte, error) {
	if marshaler, ok := value.(json.Marshaler); ok {
		return marshaler.MarshalJSON()
	}
	return json.Marshal(value, jsonopt.Stable)
}

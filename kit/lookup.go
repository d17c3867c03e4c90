package kit

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/fields"

	"github.com/trimtab-project/trimtab/kit/internal/core"
	"github.com/trimtab-project/trimtab/kit/internal/store"
)

// Lookup reads stored objects directly. It wakes nothing: use it beside a
// relation that does, or where a change need not be noticed.
type Lookup[T Object] struct{ optional bool }

// Stored returns a lookup of every stored T.
func Stored[T Object]() *Lookup[T] { return &Lookup[T]{} }

// Optional returns a lookup that is empty while T is not served.
func (*Lookup[T]) Optional() *Lookup[T] { return &Lookup[T]{optional: true} }

func (l *Lookup[T]) declare(spec *core.Spec) {
	spec.Inputs = append(spec.Inputs, core.Input{ID: l, Type: typeOf[T](), Optional: l.optional})
}

// Get returns an object, or nil. For *[Meta], use [View.Find].
func (l *Lookup[T]) Get(v View, namespace, name string) T {
	obj, _ := l.Find(v, namespace, name)
	return obj
}

// Find is Get for generic code, which cannot compare a T with nil.
func (l *Lookup[T]) Find(v View, namespace, name string) (obj T, found bool) {
	table := l.table(v)
	if stored := table.Get(namespace, name); stored != nil {
		return as[T](store.Item{Table: table, Object: stored}), true
	}
	return obj, false
}

// In returns the objects of a namespace, ordered by name.
func (l *Lookup[T]) In(v View, namespace string) []T {
	v.view.Require(l)
	return collect[T](func(visit func(store.Item)) { visitNamespace(v.view.Reader, typeOf[T](), namespace, visit) })
}

// All returns every object, ordered by namespace and name.
func (l *Lookup[T]) All(v View) []T {
	v.view.Require(l)
	return collect[T](func(visit func(store.Item)) { visitAll(v.view.Reader, typeOf[T](), visit) })
}

// SeenAt returns when the stored version of obj arrived, by the manager's own
// clock, so that no other machine's clock needs to be trusted.
func (l *Lookup[T]) SeenAt(v View, obj T) time.Time {
	return l.table(v).SeenAt(obj.GetNamespace(), obj.GetName())
}

// Served reports whether the server has T.
func (l *Lookup[T]) Served(v View) bool { return l.table(v).Served }

func (l *Lookup[T]) table(v View) *store.Table {
	v.view.Require(l)
	if typeOf[T]() == core.EveryKind {
		panic("a name does not identify an object of every kind: use View.Find")
	}
	return v.view.Tables(typeOf[T]())[0]
}

// Index finds stored objects by link. Like a [Lookup], it wakes nothing.
type Index[T Object] struct{ input core.Input }

// IndexBy returns an index that files each object under its links.
func IndexBy[T Object](links func(T) []Link) *Index[T] { return &Index[T]{indexed(links).input} }

func (x *Index[T]) declare(spec *core.Spec) {
	input := x.input
	input.ID = x
	spec.Inputs = append(spec.Inputs, input)
}

// Under returns the objects filed under a link, ordered by namespace and name.
func (x *Index[T]) Under(v View, link Link) []T {
	v.view.Require(x)
	return collect[T](func(visit func(store.Item)) { visitUnder(v.view.Reader, x.input, []Link{link}, visit) })
}

// Count returns how many objects are filed under a link, without reading them.
func (x *Index[T]) Count(v View, link Link) (n int) {
	v.view.Require(x)
	for _, table := range v.view.Tables(x.input.Type) {
		n += table.Count(x.input.Index, link)
	}
	return n
}

func collect[T Object](walk func(visit func(store.Item))) []T {
	var items []store.Item
	walk(func(item store.Item) { items = append(items, item) })
	return present[T](distinct(items))
}

type declareFunc func(*core.Spec)

func (f declareFunc) declare(spec *core.Spec) { f(spec) }

// Where narrows all of a controller's reads of T, and the watch behind them, so
// that the rest is never held in memory. The field selector may use
// metadata.name, metadata.namespace and a Secret's type.
func Where[T Object](fieldSelector string) Input {
	return declareFunc(func(spec *core.Spec) {
		known := store.SelectableFields(typeOf[T]().New())
		for _, term := range fields.ParseSelectorOrDie(fieldSelector).Requirements() {
			if !known.Has(term.Field) {
				panic(fmt.Sprintf("%s cannot be narrowed by %q", typeOf[T]().Kind.Kind, term.Field))
			}
		}
		spec.Fields[typeOf[T]()] = fieldSelector
	})
}

// Discovery is an input that wakes every object when the served kinds change,
// or when one of them has first been listed.
func Discovery() Input {
	return declareFunc(func(spec *core.Spec) { spec.Inputs = append(spec.Inputs, core.Input{}) })
}

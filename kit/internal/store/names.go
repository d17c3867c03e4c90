package store

import (
	"iter"
	"maps"
	"slices"
)

// fewNames is how many entries are searched one by one.
const fewNames = 8

// names is the entries of one namespace. Most hold a handful of a kind, for
// which a map would cost more than the entries do.
type names struct {
	few  []*entry
	many map[string]*entry
}

func (n names) get(name string) *entry {
	for _, e := range n.few {
		if e.object.GetName() == name {
			return e
		}
	}
	return n.many[name]
}

func (n names) with(added *entry) names {
	if n.many == nil && len(n.few) < fewNames {
		return names{few: append(n.few, added)}
	}
	if n.many == nil {
		n.many = map[string]*entry{}
	}
	for _, e := range n.few {
		n.many[e.object.GetName()] = e
	}
	n.many[added.object.GetName()] = added
	return names{many: n.many}
}

// rekey files an entry under its new version's copy of the name, so that the old one can be freed.
func (n names) rekey(name string, e *entry) {
	if n.many != nil {
		n.many[name] = e
	}
}

func (n names) without(removed *entry) names {
	delete(n.many, removed.object.GetName())
	return names{slices.DeleteFunc(n.few, func(e *entry) bool { return e == removed }), n.many}
}

func (n names) empty() bool { return len(n.few)+len(n.many) == 0 }

func (n names) all() iter.Seq[*entry] {
	if n.many != nil {
		return maps.Values(n.many)
	}
	return slices.Values(n.few)
}

package engine

import (
	"cmp"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/trimtab-project/trimtab/kit/internal/api"
	"github.com/trimtab-project/trimtab/kit/internal/core"
	"github.com/trimtab-project/trimtab/kit/internal/meter"
	"github.com/trimtab-project/trimtab/kit/internal/queue"
	"github.com/trimtab-project/trimtab/kit/internal/ranges"
	"github.com/trimtab-project/trimtab/kit/internal/store"
)

// recentFor is at least how long a standby remembers what changed, so as to do
// that first if it takes over.
const recentFor = 30 * time.Second

// controller is one controller, whether or not it is acting.
type controller struct {
	*core.Reader
	log     *slog.Logger
	meter   *meter.Controller
	dropped droppedFields
	duty    *duty
	// sharded is set if it runs for the ranges held, and not on the leader.
	sharded bool

	// missing has the kinds that it needs and the server lacks.
	missing []string
	// ready is set while all its tables are served, listed and current.
	ready bool
	// shift is nil until it is ready and it is on duty.
	shift *shift

	// recent has the keys woken through a relation, or deleted, without a shift, in
	// two generations. A value is the last state of a deleted object.
	recent        [2]map[store.Key]store.Item
	recentRotated time.Time

	record Record
	// triggers is nil unless there is a journal. It has had mostTriggers at most,
	// and is of the ranges triggersFor.
	triggers     triggers
	mostTriggers int
	triggersFor  ranges.Set
	// rehearsals is nil except in a dry run.
	rehearsals map[store.Key]Rehearsal
}

func newController(reader *core.Reader, e *Engine) *controller {
	name := reader.Spec.Name
	c := &controller{
		Reader: reader, log: e.Log.With("controller", name), meter: e.Meter.Controller(name),
		duty: &e.duty, sharded: e.Sharded && !reader.Spec.ClusterWide,
	}
	if e.Decided != nil {
		c.triggers = triggers{}
	}
	if e.DryRun {
		c.rehearsals = map[store.Key]Rehearsal{}
	}
	return c
}

// notice wakes the keys that a change to table concerns.
func (c *controller) notice(table *store.Table, change store.Change, priority queue.Priority, now time.Time) {
	if c.shift == nil && (priority == queue.Routine || c.sharded) {
		return // A shift begins with every key anyway.
	}
	if c.sharded && table.Resource.Namespaced && !c.duty.working.Has(cmp.Or(change.New, change.Old).GetNamespace()) {
		return // So does work on a range.
	}
	by := cause{table: table, change: change}
	err := c.Concerned(table, change, func(key store.Key, part string) {
		if c.shift == nil {
			c.remember(key, store.Item{}, now)
			return
		}
		if state := c.shift.states[key]; state != nil {
			state.scratch.Touch(part)
		}
		if priority != queue.Routine {
			c.blame(key, &by, false)
		}
		if c.Spec.Delay > 0 {
			c.shift.queue.AddAt(key, now.Add(c.Spec.Delay))
		} else {
			c.shift.add(key, priority, now)
		}
	})
	if err == nil && c.Reads(c.Spec.Primary, table) {
		err = core.Guard(func() { c.noticeOwn(table, change, priority, now) })
	}
	if err != nil {
		key := store.Item{Table: table, Object: cmp.Or(change.New, change.Old)}.Key()
		c.log.Error("Cannot tell what a change concerns", "kind", table.Resource.Kind, "object", key.String(), "err", err)
	}
}

func (c *controller) noticeOwn(table *store.Table, change store.Change, priority queue.Priority, now time.Time) {
	old, current := store.Item{Table: table, Object: change.Old}, store.Item{Table: table, Object: change.New}
	key := store.Item{Table: table, Object: cmp.Or(change.New, change.Old)}.Key()
	handled := change.Old != nil && c.Spec.Handles(old)
	var gone store.Item
	decided := true
	switch {
	case change.New == nil && handled && c.Spec.Gone != nil:
		gone = old
	case change.New == nil || !c.Spec.Handles(current):
		delete(c.triggers, key)
		delete(c.rehearsals, key)
		decided = false
		if c.shift == nil || c.shift.states[key] == nil {
			return // Otherwise handing it out is what drops its state.
		}
	case handled && change.Old.GetUID() == change.New.GetUID() && !c.Spec.Wakes(old, current):
		return
	}
	if c.shift == nil {
		if gone.Object != nil { // The table itself knows when any other changed.
			c.remember(key, gone, now)
		}
		return
	}
	if gone.Object != nil {
		c.shift.state(key).gone = gone
	}
	if decided && priority != queue.Routine {
		c.blame(key, &cause{table: table, change: change}, true)
	}
	c.shift.add(key, priority, now)
}

func (c *controller) remember(key store.Key, gone store.Item, now time.Time) {
	if c.recent[0] == nil || now.Sub(c.recentRotated) > recentFor {
		c.recent, c.recentRotated = [2]map[store.Key]store.Item{{}, c.recent[0]}, now
	}
	if gone.Object != nil || c.recent[0][key].Object == nil {
		c.recent[0][key] = gone
	}
}

// begin starts a shift: first what changed lately, then everything.
func (c *controller) begin(feeds map[*store.Table]*Feed, now time.Time) {
	c.shift = newShift(c)
	clear(c.triggers)
	for _, recent := range c.recent {
		for _, key := range slices.SortedFunc(maps.Keys(recent), compareKeys) {
			if gone := recent[key]; gone.Object != nil && c.shift.state(key).gone.Object == nil {
				c.shift.state(key).gone = gone
			}
			c.shift.add(key, queue.Changed, now)
		}
	}
	c.recent = [2]map[store.Key]store.Item{}
	for _, key := range c.keysIn(ranges.All) {
		priority, seen := queue.Routine, key.Table.SeenAt(key.Namespace, key.Name)
		if feed := feeds[key.Table]; feed != nil && seen.After(feed.firstListed) && now.Sub(seen) <= recentFor {
			priority = queue.Changed
		}
		c.shift.add(key, priority, now)
	}
}

func (c *controller) wakeAll(in ranges.Set, now time.Time) {
	for _, key := range c.keysIn(in) {
		c.shift.add(key, queue.Routine, now)
	}
}

func (c *controller) keysIn(in ranges.Set) (keys []store.Key) {
	for _, table := range c.Tables(c.Spec.Primary) {
		for obj := range table.All() {
			if item := (store.Item{Table: table, Object: obj}); in.Has(obj.GetNamespace()) && c.handles(item) {
				keys = append(keys, item.Key())
			}
		}
	}
	slices.SortFunc(keys, compareKeys)
	return keys
}

// handles takes a panic for a yes, so that the object's own task reports it.
func (c *controller) handles(item store.Item) bool {
	handled := true
	_ = core.Guard(func() { handled = c.Spec.Handles(item) })
	return handled
}

func (c *controller) followsDiscovery() bool {
	return slices.ContainsFunc(c.Spec.Inputs, func(input core.Input) bool { return input.Type == nil })
}

func compareKeys(a, b store.Key) int {
	if order := cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name)); order != 0 || a.Table == b.Table {
		return order
	}
	return api.CompareResources(a.Table.Resource, b.Table.Resource)
}

package engine

import (
	"context"
	"time"

	"github.com/trimtab-project/trimtab/kit/internal/core"
	"github.com/trimtab-project/trimtab/kit/internal/queue"
	"github.com/trimtab-project/trimtab/kit/internal/ranges"
)

const (
	firstRetry = 50 * time.Millisecond
	lastRetry  = 2 * time.Minute
	// rewakeDelay gathers the first lists of many kinds into one wake-up.
	rewakeDelay = 200 * time.Millisecond
)

// Next returns the tasks that can start now, and when to ask again if nothing
// stirs before. That time is zero if there is none.
func (e *Engine) Next(ctx context.Context) (tasks []*Task, again time.Time) {
	e.inspect(func(now time.Time) {
		again = e.chaseStuckFences(now)
		for _, c := range e.controllers {
			if !c.ready || !c.sharded && !e.leading {
				continue
			}
			if c.shift == nil {
				c.begin(e.feeds, now)
			}
			c.dropForeignTriggers()
			if at := c.shift.rewakeAt; !at.IsZero() && !now.Before(at) {
				c.shift.rewakeAt = time.Time{}
				c.wakeAll(ranges.All, now)
			}
			again = core.Earliest(again, e.reviewHeld(c.shift, now))
			again = core.Earliest(again, core.Earliest(c.shift.rewakeAt, c.shift.queue.Advance(now)))
			for task := c.shift.next(ctx, e, now); task != nil; task = c.shift.next(ctx, e, now) {
				c.takeTrigger(task)
				tasks = append(tasks, task)
			}
		}
	})
	return tasks, again
}

// finish books what a task left to do, and parks its key behind its fences.
func (e *Engine) finish(t *Task) {
	defer e.Stir()
	t.tell()
	e.inspect(func(now time.Time) {
		s, state := t.shift, t.state
		s.meter.WorkTime.Observe(now.Sub(t.began).Seconds())
		s.record.note(t, now)
		t.cancel()
		delete(e.tasks, t)
		state.running = false
		s.freeWorker(t)
		if s.shift != s { // The controller has since rested, or begun another shift.
			return
		}
		s.passTrigger(t)
		if e.DryRun {
			s.noteRehearsal(t, now)
		}
		if t.failed {
			s.meter.Retries.Inc()
			t.wake = core.Earliest(t.wake, now.Add(backoff(state.failures)))
			state.failures++
		} else {
			state.failures = 0
		}
		if (t.failed || t.again) && t.last.Object != nil && state.gone.Object == nil && !t.goneDone {
			state.gone = t.last
		}
		if t.held {
			s.held[state.key] = true
		}
		if !t.wake.IsZero() {
			s.queue.AddAt(state.key, t.wake)
		}
		if t.again {
			s.add(state.key, queue.Changed, now)
		}
		state.fences, state.parkedAt, state.relistDue = t.fences, now, now.Add(stuckAfter)
		s.parkedCount++
		e.park(state, now)
	})
}

func backoff(failures int) time.Duration { return min(firstRetry<<min(failures, 20), lastRetry) }

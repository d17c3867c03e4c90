package engine

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trimtab-project/trimtab/kit/internal/api"
	"github.com/trimtab-project/trimtab/kit/internal/core"
	"github.com/trimtab-project/trimtab/kit/internal/store"
)

// result is what became of one action.
type result struct {
	action *core.Action
	// object is what was written, under the name that it was given.
	object metav1.Object
	// reply is the object as the server now has it, after an edit.
	reply metav1.Object
	// created is the metadata of the new object, after a create.
	created metav1.Object
	// shown tells whether a table has the write. It is nil if nothing changed.
	shown func(*store.Table) bool
	// futile is set when the server took the write and changed nothing.
	futile *futileWrite
	err    error

	began, ended time.Time
	verdict      Verdict
}

// attempt is perform, timed.
func (t *Task) attempt(ctx context.Context, a *core.Action) result {
	began := t.engine.Now()
	r := t.perform(ctx, a)
	r.began, r.ended = began, t.engine.Now()
	return r
}

// count books what became of an action.
func (t *Task) count(r result, verdict Verdict) {
	t.shift.meter.Action(r.action.Reason.Code, [...]string{Done: "done", Unchanged: "unchanged", Stale: "stale", Failed: "failed"}[verdict])
	if t.engine.Decided == nil {
		return
	}
	if r.verdict = verdict; r.began.IsZero() { // A create that was settled.
		r.began, r.ended = t.began, t.engine.Now()
	}
	t.results = append(t.results, r)
}

// execute runs a plan's stages in order, until one has a failure.
func (t *Task) execute(ctx context.Context, plan *core.Plan) {
	if t.engine.DryRun {
		t.rehearse(plan)
		return
	}
	complete := true
	for _, stage := range plan.Stages {
		t.applyExtras(stage)
		results := t.runStage(ctx, stage.Actions)
		t.absorb(ctx, results)
		for _, r := range results {
			if r.err != nil && !r.action.Tolerated {
				return
			}
			complete = complete && r.err == nil
		}
	}
	t.outcome.Complete = complete
}

// runStage starts creates slowly, because one that is refused, by a quota say,
// means that its siblings would be. Everything else goes with the first batch.
func (t *Task) runStage(ctx context.Context, actions []*core.Action) (results []result) {
	var batch, creates []*core.Action
	for _, action := range actions {
		if action.Op == core.Create {
			creates = append(creates, action)
		} else {
			batch = append(batch, action)
		}
	}
	for size := 1; len(batch)+len(creates) > 0; size *= 2 {
		taken := min(size, len(creates))
		batch, creates = append(batch, creates[:taken]...), creates[taken:]
		done := make([]result, len(batch))
		t.engine.Parallel(len(batch), func(i int) { done[i] = t.attempt(ctx, batch[i]) })
		results, batch = append(results, done...), nil
		if slices.ContainsFunc(done, func(r result) bool { return r.action.Op == core.Create && r.err != nil && !r.action.Tolerated }) {
			break
		}
	}
	return results
}

// absorb takes results into the task: fences, replies, failures and Events.
func (t *Task) absorb(ctx context.Context, results []result) {
	var announced announcements
	for _, r := range results {
		a := r.action
		if r.err != nil {
			t.absorbFailure(ctx, r, &announced)
			continue
		}
		t.outcome.Succeeded = append(t.outcome.Succeeded, a)
		if r.reply != nil {
			if t.replies == nil {
				t.replies = map[types.UID]metav1.Object{}
			}
			t.replies[a.Target.GetUID()] = r.reply
		}
		if r.futile != nil {
			t.state.noteFutile(*r.futile)
			t.count(r, Unchanged)
			continue
		}
		if r.shown != nil {
			t.again = true
			t.addFences(a.Resource, r.object, r.shown)
		}
		t.count(r, Done)
		t.logAction(ctx, slog.LevelDebug, "Done", r)
		announced.add(a.OnSuccess, r)
		t.measure(a.Samples)
	}
	for _, notice := range announced.notices() {
		t.record(notice)
	}
}

func (t *Task) absorbFailure(ctx context.Context, r result, announced *announcements) {
	a := r.action
	t.failed = true
	t.noteLostReply(r)
	if ctx.Err() != nil || lostRace(a, r.err) {
		t.count(r, Stale)
		t.logAction(ctx, slog.LevelDebug, "Overtaken", r)
		return
	}
	t.outcome.Failures = append(t.outcome.Failures, core.Failure{Action: a, Err: r.err})
	t.count(r, Failed)
	t.logAction(ctx, slog.LevelWarn, "Write failed", r)
	t.measure(a.FailureSamples)
	if len(a.OnFailure) > 0 {
		announced.add(a.OnFailure, r)
	} else if t.state.failures >= quietFailures {
		announced.add([]core.Notice{{Type: corev1.EventTypeWarning, Reason: reconcileFailed, Message: "{error}"}}, r)
	}
}

// lostRace reports whether a write failed only because the store was behind.
func lostRace(a *core.Action, err error) bool {
	if errors.Is(err, errNamespaceTerminating) || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return true
	}
	switch a.Op {
	case core.Create:
		return apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err) || api.Absent(err, a.Target.GetNamespace())
	case core.Effect, core.DeleteAll:
		return false
	}
	return apierrors.IsConflict(err) || apierrors.IsNotFound(err) || replaced(err)
}

// replaced reports whether a patch met a later object of the same name.
func replaced(err error) bool {
	cause, ok := apierrors.StatusCause(err, metav1.CauseTypeFieldValueInvalid)
	return ok && cause.Field == "metadata.uid"
}

// addFences fences the write in each of the controller's tables that will show it.
func (t *Task) addFences(resource *metav1.APIResource, obj metav1.Object, shown func(*store.Table) bool) {
	e := t.engine
	e.data.RLock()
	defer e.data.RUnlock()
	for _, table := range t.shift.TablesOf(api.KindOf(resource).GroupKind()) {
		if table.Covers(obj) {
			t.fences = append(t.fences, fence{table, e.sequence.Add(1), shown})
		}
	}
}

func (t *Task) applyExtras(stage *core.Stage) {
	for _, memo := range stage.Memos {
		t.view.Remember(memo)
	}
	for _, notice := range stage.Notices {
		t.record(notice)
	}
	t.measure(stage.Samples)
}

func (t *Task) measure(samples []core.Sample) {
	for _, sample := range samples {
		if sample.Elapsed {
			sample.Value = t.engine.Now().Sub(t.began).Seconds()
		}
		t.engine.Meter.Take(sample)
	}
}

func (t *Task) logAction(ctx context.Context, level slog.Level, message string, r result) {
	if !t.shift.log.Enabled(ctx, level) {
		return
	}
	a, target := r.action, r.action.Description
	if a.Op != core.Effect {
		target = a.Resource.Kind + " " + store.Item{Object: r.object}.Key().String()
	}
	log := t.shift.log.With("object", t.state.key.String(), "action", string(a.Op), "target", target, "reason", a.Reason.String())
	if r.err != nil {
		log = log.With("err", r.err)
	}
	log.Log(ctx, level, message)
}

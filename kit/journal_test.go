package kit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trimtab-project/trimtab/kit/internal/api"
	"github.com/trimtab-project/trimtab/kit/internal/core"
	"github.com/trimtab-project/trimtab/kit/internal/engine"
	"github.com/trimtab-project/trimtab/kit/internal/enginetest"
	"github.com/trimtab-project/trimtab/kit/internal/memapi"
)

type replicaSet = *appsv1.ReplicaSet

// journalRig is a manager whose engine is stepped by hand, on a server in memory.
type journalRig struct {
	*Manager
	*memapi.Server
	tb                  testing.TB
	now                 time.Time
	sets, pods, secrets *Resource
	stepper             *enginetest.Stepper
	refusal             error
	sent                int
}

func newJournalRig(tb testing.TB, config Config, decide func(v View, rs replicaSet, pods []*Pod) Plan) *journalRig {
	owned := Owned[replicaSet, *Pod]()
	spec, err := Controller[replicaSet]{
		Name: "test-controller/part", Reads: []Input{owned},
		Writes: []Grant{May[*Pod]("create", "delete"), May[*corev1.Secret]("create"), May[replicaSet]("update").On("status")},
		Decide: func(v View, rs replicaSet) Plan { return decide(v, rs, owned.Of(v, rs)) },
		Report: func(v View, rs replicaSet, _ *Outcome) { rs.Status.Replicas = int32(len(owned.Of(v, rs))) },
	}.Compile()
	if err != nil {
		tb.Fatal(err)
	}
	r := &journalRig{
		Manager: &Manager{journal: newJournal(config.Journal)}, tb: tb, now: time.Unix(1000, 0),
		sets: new(api.Guess(appsv1.SchemeGroupVersion.WithKind("ReplicaSet"))),
		pods: new(api.Guess(corev1.SchemeGroupVersion.WithKind("Pod"))), secrets: new(api.Guess(corev1.SchemeGroupVersion.WithKind("Secret"))),
	}
	r.Server = memapi.New(api.NewCatalog([]metav1.APIResource{*r.sets, *r.pods, *r.secrets}, nil), func() time.Time { return r.now })
	r.stepper = enginetest.New(tb, r.Server, engine.Config{
		Server: r, Record: func(*corev1.Event) { r.sent++ }, Decided: r.journal.add, DryRun: config.DryRun,
	}, spec)
	r.engine = r.stepper.Engine
	r.engine.Lead()
	r.run(0)
	return r
}

func (r *journalRig) Do(ctx context.Context, req api.Request) ([]byte, error) {
	if r.sent++; r.refusal != nil && req.Verb == api.Create {
		return nil, r.refusal
	}
	return r.Server.Do(ctx, req)
}

// user makes a request that is not the manager's, and lets the manager react.
func (r *journalRig) user(req api.Request) {
	req.Namespace = "default"
	if _, err := r.Server.Do(r.tb.Context(), req); err != nil {
		r.tb.Fatal(err)
	}
	r.run(0)
}

func (r *journalRig) create(name string, replicas int32) {
	r.user(api.Request{Verb: api.Create, Resource: r.sets, Body: &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: appsv1.ReplicaSetSpec{Replicas: &replicas}}})
}

func (r *journalRig) run(d time.Duration) {
	r.now = r.now.Add(d)
	r.stepper.Settle()
}

func (r *journalRig) expect(filter JournalFilter, want ...string) {
	r.tb.Helper()
	var got []string
	for _, d := range r.Journal(filter) {
		line := strings.TrimSpace(fmt.Sprint(d.Object.Name, " <- ", d.Trigger.Cause, " ", d.Trigger.Object.Name))
		for _, a := range d.Actions {
			line += strings.TrimSpace(fmt.Sprintf("; %s %s %s %s", a.Op, a.Target.Name, a.Result, a.Error))
		}
		for _, wait := range d.Waits {
			line += "; " + wait.Message + ", " + wait.Fix
		}
		got = append(got, line)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		r.tb.Errorf("the journal for %+v (-want +got):\n%s", filter, diff)
	}
}

func fillUp(_ View, rs replicaSet, pods []*Pod) (p Plan) {
	if lack := int(*rs.Spec.Replicas) - len(pods); lack > 0 {
		p.CreateN(Because("TooFew", "{have} of {want} pods").With("have", len(pods), "want", *rs.Spec.Replicas), lack, NewPod(rs, &corev1.PodTemplateSpec{})).
			OnFailure(Warning("FailedCreate", "{error}"))
	}
	return p
}

func TestTheJournalSaysWhyAPodCameBack(t *testing.T) {
	r := newJournalRig(t, Config{}, fillUp)
	r.create("web", 2)
	r.create("idle", 0)
	r.user(api.Request{Verb: api.Delete, Resource: r.pods, Name: "web-1", Body: &metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}})
	made, counted, remade := "web <- created web; create web-1 done; create web-2 done", "web <- created web-1; edit web done", "web <- deleted web-1; create web-3 done"
	r.expect(JournalFilter{}, made, counted, remade)
	r.expect(JournalFilter{Kind: "pod", Name: "web-1"}, made, remade)
	r.expect(JournalFilter{Kind: "Pod", Name: "web"})
	r.expect(JournalFilter{Namespace: "default", Controller: "test-controller", Limit: 2}, counted, remade)
	r.expect(JournalFilter{After: 2}, remade)
	r.expect(JournalFilter{Controller: "test"})
	r.expect(JournalFilter{Failed: true})
	r.expect(JournalFilter{Limit: -1})
	last := r.Journal(JournalFilter{Limit: 1})[0].Actions[0]
	if last.Reason != "TooFew" || last.Message != "1 of 2 pods" || last.Target.UID == "" || last.ResourceVersion == "" {
		t.Errorf("the last action is %+v", last)
	}
	r.expect(JournalFilter{UID: last.Target.UID}, remade)
}

func TestAWaitIsRecordedOnlyWhenItIsNews(t *testing.T) {
	code := "Slow"
	r := newJournalRig(t, Config{}, func(v View, _ replicaSet, _ []*Pod) (p Plan) {
		if v.Recheck(time.Second); code != "" {
			p.Wait(Because(code, "it is {time}").Fix("wait past {time}").With("time", v.Now().Unix()))
		}
		return p
	})
	r.create("web", 0)
	for _, code = range []string{"Slow", "Slow", "Other", "", "Other", "Other"} {
		r.run(time.Second)
	}
	r.expect(JournalFilter{}, "web <- created web; it is 1000, wait past 1000", "web <- routine; it is 1003, wait past 1003", "web <- routine; it is 1005, wait past 1005")
}

func TestAStartingManagerRecordsStallsAndNoOtherWaits(t *testing.T) {
	r := newJournalRig(t, Config{}, func(_ View, rs replicaSet, _ []*Pod) (p Plan) {
		if rs.Name == "broken" {
			p.Stall(Because("Broken", "it is broken").Fix("mend it"))
		} else {
			p.Wait(Because("Slow", "it is slow"))
		}
		return p
	})
	r.create("broken", 0)
	r.create("slow", 0)
	r.journal = newJournal(JournalSize{})
	r.engine.Decided = r.journal.add
	r.engine.Rest() // The next shift begins with every object.
	r.run(0)
	r.expect(JournalFilter{}, "broken <- routine; it is broken, mend it")
}

func TestFailuresAreRecordedAndCounted(t *testing.T) {
	r := newJournalRig(t, Config{}, fillUp)
	r.refusal = apierrors.NewBadRequest("no room")
	r.create("web", 3)
	r.run(time.Second)
	r.expect(JournalFilter{Failed: true}, "web <- created web; create web-1 failed no room", "web <- retry; create web-2 failed no room")
	if c := r.engine.Status()[0]; c.Decisions != 2 || c.Failures != 2 || !errors.Is(c.LastError, r.refusal) {
		t.Errorf("the status is %+v", c)
	}
}

func TestNothingOfASecretIsRecorded(t *testing.T) {
	const password = "hunter2"
	r := newJournalRig(t, Config{}, func(_ View, rs replicaSet, _ []*Pod) (p Plan) {
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: rs.Namespace, Name: "key"}, StringData: map[string]string{"k": password}}
		p.Create(Because("Careless", "{secret} lacks {bytes}").With("secret", secret, "bytes", []byte(password)), secret)
		return p
	})
	r.refusal = apierrors.NewBadRequest("the webhook dislikes " + password)
	r.create("web", 0)
	r.expect(JournalFilter{}, "web <- created web; create key failed BadRequest (a Secret's errors are not recorded in full)")
	records, _, _ := r.journal.After(0)
	if message := r.Journal(JournalFilter{})[0].Actions[0].Message; message != "key lacks (data)" || strings.Contains(records[0], password) {
		t.Errorf("the message is %q, and the record %q", message, records[0])
	}
}

func TestAHugePlanMakesABoundedEntry(t *testing.T) {
	r := newJournalRig(t, Config{}, fillUp)
	r.create("web", 2500)
	records, _, _ := r.journal.After(0)
	if d := r.Journal(JournalFilter{})[0]; len(d.Actions) < 500 || d.Omitted == 0 || len(d.Actions)+d.Omitted != 2500 || len(records[0]) > maxRecord+1024 {
		t.Errorf("%d actions and %d omitted, in %d bytes", len(d.Actions), d.Omitted, len(records[0]))
	}
}

func TestASlowFollowerIsToldWhatItMissed(t *testing.T) {
	r := newJournalRig(t, Config{Journal: JournalSize{Entries: 3}}, fillUp)
	r.create("first", 1)
	var got []string
	for d := range r.Follow(t.Context(), JournalFilter{Limit: 1}) {
		if got = append(got, fmt.Sprint(d.Seq, "-", d.Missed)); len(got) == 4 {
			break
		} else if len(got) == 1 {
			for _, name := range []string{"a", "b", "c"} {
				r.create(name, 1) // Two entries each.
			}
		}
	}
	if want := []string{"2-0", "6-3", "7-0", "8-0"}; !slices.Equal(got, want) {
		t.Errorf("followed %q, want %q", got, want)
	}
}

func TestADryRunSendsNothingAndFollowsOthersWork(t *testing.T) {
	r := newJournalRig(t, Config{DryRun: true}, fillUp)
	expect := func(want ...string) {
		t.Helper()
		var got []string
		for _, in := range r.Intents() {
			got = append(got, fmt.Sprintln(in.Op, in.Count, in.Target, in.Reason, in.FailureEvents, in.Changes(), in.DecidedAt.Unix()))
		}
		if diff := cmp.Diff(want, got); diff != "" || r.sent != 0 {
			t.Fatalf("%d requests and Events; the intents (-want +got):\n%s", r.sent, diff)
		}
	}
	r.create("web", 2)
	expect("create 2 Pod default/web- TooFew [FailedCreate] [] 1000\n")
	r.run(time.Second)
	expect("create 2 Pod default/web- TooFew [FailedCreate] [] 1001\n")

	web := r.Intents()[0].Object
	for _, name := range []string{"a", "b"} {
		owners := []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: web.Kind, Name: web.Name, UID: web.UID, Controller: new(true)}}
		r.user(api.Request{Verb: api.Create, Resource: r.pods, Body: &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, OwnerReferences: owners}}})
	}
	expect("edit 1 ReplicaSet default/web StatusChanged [] [{status.replicas 0 2}] 1001\n")
	r.user(api.Request{Verb: api.Delete, Resource: r.sets, Name: "web", Body: &metav1.DeleteOptions{}})
	expect()
}

func TestChangesHideWhatMayBeSecret(t *testing.T) {
	changes := func(kind string, before, after Writable) string {
		return fmt.Sprint(Intent{Target: ObjectID{Kind: kind}, edit: &core.Action{Before: before, After: after}}.Changes())
	}
	if got := changes("Secret", &corev1.Secret{}, &corev1.Secret{Data: map[string][]byte{"token": []byte("x")}}); got != "[{data.token  …}]" {
		t.Error(got)
	}
	pod := func(host string, ready corev1.ConditionStatus) *corev1.Pod {
		return &corev1.Pod{Spec: corev1.PodSpec{Hostname: host}, Status: corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: "Ready", Status: ready}}}}
	}
	if got := changes("Pod", pod("a", "True"), pod("b", "False")); got != `[{spec.hostname … …} {status.conditions[Ready].status "True" "False"}]` {
		t.Error(got)
	}
}

// BenchmarkJournal times what the journal adds to a decision that writes, beside
// the whole of such a decision against a server in memory.
func BenchmarkJournal(b *testing.B) {
	b.Run("decision", func(b *testing.B) {
		r := newJournalRig(b, Config{}, fillUp)
		r.refusal = apierrors.NewBadRequest("no room")
		r.create("web", 1)
		for b.Loop() {
			r.run(time.Hour)
		}
	})
	b.Run("entry", func(b *testing.B) {
		r := newJournalRig(b, Config{}, fillUp)
		var round engine.Round
		r.engine.Decided = func(last engine.Round) { round = last }
		r.refusal = apierrors.NewBadRequest("no room")
		r.create("web", 1)
		for b.Loop() {
			r.journal.add(round)
		}
		records, _, _ := r.journal.After(0)
		b.ReportMetric(float64(len(records[0])), "B/entry")
	})
}

package harness

import (
	"cmp"
	"os"

	"github.com/trimtab-project/trimtab/test/harness/faultproxy"
)

// The proxy's vocabulary, so that a test needs one import.
type (
	// Fault says what happens to the requests that it matches.
	Fault = faultproxy.Fault
	// Match selects requests.
	Match = faultproxy.Match
	// Request is one request of the manager.
	Request = faultproxy.Request
	// Rule is a Fault in force.
	Rule = faultproxy.Rule
)

// Write is a Match.Verb that stands for every verb that changes something.
const Write = faultproxy.Write

// scoped confines a parallel test's match to its namespace, unless it names a namespace or an object.
func (e *Env) scoped(m Match) Match {
	if !e.exclusive && m.Name == "" {
		m.Namespace = cmp.Or(m.Namespace, e.NS)
	}
	return m
}

// Inject puts a fault in force until it is released or the test ends. In a parallel test it applies only to the test's
// namespace, unless the match names a namespace or an object.
func (e *Env) Inject(f Fault) *Rule {
	f.Match = e.scoped(f.Match)
	rule := e.Proxy.Inject(f)
	e.T.Cleanup(rule.Release)
	return rule
}

// HoldCache freezes the manager's view of some resources, such as "pods" or "pods,nodes", by holding their watches
// and cluster-wide lists. Its writes and live reads go through.
func (e *Env) HoldCache(resources string) *Rule {
	e.T.Helper()
	e.needExclusive("holding a cache")
	if os.Getenv(replicasEnv) != "" {
		e.Settle() // A shard whose first list was held would never start.
	}
	return e.Inject(Fault{Match: faultproxy.CacheOf(resources), Hold: true})
}

// Cut breaks off every request and watch of the manager.
func (e *Env) Cut() *Rule {
	e.T.Helper()
	e.needExclusive("cutting the manager off")
	return e.Inject(Fault{Drop: true})
}

// AwaitHits waits until n requests have suffered a fault.
func (e *Env) AwaitHits(rule *Rule, n int) {
	e.T.Helper()
	e.Eventually("the fault to be hit", func() error { return Check(rule.Hits() >= n, "%d hits, want %d", rule.Hits(), n) })
}

// Requests returns the manager's matching requests since the test began, scoped as Inject is.
func (e *Env) Requests(m Match) []Request {
	all := e.Proxy.Requests(e.scoped(m))
	for len(all) > 0 && all[0].At.Before(e.began) {
		all = all[1:]
	}
	return all
}

// AllowForbidden declares that RBAC is expected to refuse the matching requests, scoped as Inject is.
func (e *Env) AllowForbidden(m Match) {
	e.suite.mu.Lock()
	defer e.suite.mu.Unlock()
	e.suite.allowedForbidden = append(e.suite.allowedForbidden, e.scoped(m))
}

//go:build system

// Package ui_test uses the dashboard in Chromium, against the built binary.
package ui_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/trimtab-project/trimtab/test/harness"
	"github.com/trimtab-project/trimtab/test/harness/project"
)

var (
	screenshot = flag.String("screenshot", "", "write the picture for the documentation to this `file`")
	gallery    = flag.String("gallery", "", "write a picture of each view to this `directory`")
)

// patience is how long the browser or kubectl may wait.
const patience = 2 * time.Minute

// program is a run of trimtab, which ends with the test.
type program struct {
	*exec.Cmd
	t    *testing.T
	log  string
	done chan struct{}
}

func trimtab(t *testing.T, args ...string) *program {
	t.Helper()
	out := harness.Value(os.Create(filepath.Join(t.TempDir(), "output")))(t)
	p := &program{exec.Command(harness.Value(project.Binary())(t), args...), t, out.Name(), make(chan struct{})}
	p.Stdout, p.Stderr, p.Env = out, out, append(os.Environ(), "KUBECONFIG="+os.DevNull, "KUBECACHEDIR="+t.TempDir())
	if err := p.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		_, _ = p.Wait(), out.Close()
		close(p.done)
	}()
	t.Cleanup(p.stop)
	return p
}

func (p *program) stop() {
	_ = p.Process.Signal(os.Interrupt)
	<-p.done
}

// says waits for output that matches, and returns the last group.
func (p *program) says(pattern string) (found string) {
	p.t.Helper()
	harness.Until(p.t, func() error {
		ended := false
		select {
		case <-p.done:
			ended = true
		default:
		}
		out := string(harness.Value(os.ReadFile(p.log))(p.t))
		if match := regexp.MustCompile(pattern).FindStringSubmatch(out); match != nil {
			found = match[len(match)-1]
			return nil
		} else if ended {
			p.t.Fatalf("%v ended without saying %s:\n%s", p.Args, pattern, out)
		}
		return fmt.Errorf("%v has not said %s:\n%s", p.Args, pattern, out)
	})
	return found
}

func (p *program) dashboard() string { return p.says(`The dashboard: (\S+)\n`) }

func chromium(t *testing.T) context.Context {
	t.Helper()
	path, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatal("this test needs the program chromium: ", err)
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("hide-scrollbars", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.WSURLReadTimeout(patience))
	ctx, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	ctx, stop = chromedp.NewContext(ctx)
	t.Cleanup(stop)
	if err := chromedp.Do(ctx); err != nil {
		t.Fatal(err)
	}
	return ctx
}

// tab is one open page. Its test fails if a script throws, or the page breaks its own content policy.
type tab struct {
	*testing.T
	ctx context.Context
}

func open(browser context.Context, t *testing.T, url string) tab {
	t.Helper()
	ctx, closeTab := chromedp.NewContext(browser)
	p := tab{t, ctx}
	if err := chromedp.Do(ctx); err != nil {
		t.Fatal(err)
	}
	messages, heard := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(heard)
		for m, err := range messages {
			// The browser also logs each reply that is a refusal, which the page handles.
			if err == nil && (m.IsException() || m.Type == chromedp.ConsoleError && m.Source != "network") {
				t.Errorf("the browser's console says: %s (%s:%d)", m, m.URL, m.Line)
			}
		}
	}()
	t.Cleanup(func() {
		if t.Failed() {
			p.picture("failed-" + filepath.Base(t.Name()))
		}
		closeTab()
		<-heard
	})
	p.do(chromedp.EmulateViewport(1280, 900), chromedp.Navigate(url))
	p.sees("h1", "")
	return p
}

func (p tab) do(steps ...chromedp.Action[chromedp.Void]) {
	p.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, patience)
	defer cancel()
	if err := chromedp.Do(ctx, steps...); err != nil {
		p.Fatal(err)
	}
}

func evaluate[T any](p tab, format string, args ...any) T {
	p.Helper()
	return harness.Value(chromedp.Run(p.ctx, chromedp.Evaluate[T](fmt.Sprintf(format, args...))))(p.T)
}

func (p tab) visit(hash string) {
	evaluate[string](p, `location.hash = %q`, hash)
	p.until(`document.querySelector('h1')`)
}

// text is what the matching elements show, on one line.
func (p tab) text(selector string) string {
	return strings.Join(strings.Fields(evaluate[string](p, `[...document.querySelectorAll(%q)].map(e => e.innerText).join(' ')`, selector)), " ")
}

func (p tab) count(selector string) int {
	return evaluate[int](p, `document.querySelectorAll(%q).length`, selector)
}

// sees waits until the matching elements show text that matches every pattern.
func (p tab) sees(selector string, patterns ...string) {
	p.Helper()
	harness.Until(p.T, func() error {
		text := p.text(selector)
		for _, pattern := range patterns {
			if text == "" || !regexp.MustCompile(pattern).MatchString(text) {
				return fmt.Errorf("%s does not show %q, but %q, in a page of %q", selector, pattern, text, p.text("main"))
			}
		}
		return nil
	})
}

func (p tab) until(format string, args ...any) {
	p.Helper()
	condition := fmt.Sprintf(format, args...)
	harness.Until(p.T, func() error {
		return harness.Check(evaluate[bool](p, `Boolean(%s)`, condition), "not %s, in a page of %q", condition, p.text("main"))
	})
}

// press sends each character with its keydown, as a keyboard does. Sent after it, a shortcut's
// character would be typed into whatever the shortcut has focused.
func (p tab) press(keys string) {
	p.Helper()
	for _, key := range keys {
		events := kb.Encode(key)
		down, up := events[0], events[len(events)-1]
		if len(events) == 3 {
			down.Text, down.UnmodifiedText = events[1].Text, events[1].UnmodifiedText
		}
		harness.Value(chromedp.Call(p.ctx, input.DispatchKeyEvent, *down))(p.T)
		harness.Value(chromedp.Call(p.ctx, input.DispatchKeyEvent, *up))(p.T)
	}
}

// choose gives an element the focus and presses Enter, which hits it wherever a live page has moved it.
func (p tab) choose(selector string) {
	p.Helper()
	p.until(`(e => e && (e.focus(), e === document.activeElement))(document.querySelector(%q))`, selector)
	p.press("\r")
}

func (p tab) save(path string, shot chromedp.Action[[]byte]) {
	p.Helper()
	if err := os.WriteFile(path, harness.Value(chromedp.Run(p.ctx, shot))(p.T), 0o644); err != nil {
		p.Fatal(err)
	}
}

func (p tab) picture(name string) {
	if *gallery != "" {
		p.save(filepath.Join(*gallery, name+".png"), chromedp.FullScreenshot(100))
	}
}

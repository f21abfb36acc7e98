package web_test

import (
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/integration_test/harness"
)

// browserZone is no whole number of hours from UTC.
const browserZone = "Asia/Kolkata"

// tab is a page in a headless Chromium that can reach only loopback.
type tab struct {
	t   *testing.T
	ctx context.Context
}

func newTab(t *testing.T) *tab {
	t.Helper()
	chromium, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("the dashboard's test needs chromium on PATH")
	}
	ctx, cancel := context.WithTimeout(context.Background(), 4*harness.Patience)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(chromium),
		chromedp.NoSandbox, // containers seldom allow it, and only our own page is loaded
		chromedp.WSURLReadTimeout(harness.Patience),
		chromedp.WindowSize(1280, 1000),
		chromedp.Env("TZ="+browserZone),
		chromedp.Flag("lang", "en-US"),
		chromedp.Flag("disable-background-networking", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	)...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	b := &tab{t: t, ctx: ctx}
	var watcher sync.WaitGroup
	t.Cleanup(func() {
		cancel()
		watcher.Wait()
	})
	b.do()
	messages := chromedp.Console(ctx)
	// Exceptions and breaches of the content policy fail the test. Failed requests are part of it.
	expected := regexp.MustCompile(`^Failed to load resource: .*(401|400|503|net::ERR_|404.*/v1/dashboard)`)
	watcher.Go(func() {
		for m, err := range messages {
			if err != nil {
				return
			}
			if (m.Type == chromedp.ConsoleException || m.Type == "error") && !expected.MatchString(m.Text+m.URL) {
				t.Errorf("the console says: %s", m.Text)
			}
		}
	})
	return b
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	require.NoError(b.t, chromedp.Do(b.ctx, steps...))
}

// await waits until a JavaScript expression gives a string that matches all of pattern.
func (b *tab) await(expression, pattern string) {
	b.t.Helper()
	want := regexp.MustCompile("^(?s:" + pattern + ")$")
	harness.Await(b.t, expression, func() error {
		got, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
		if err == nil && !want.MatchString(got) {
			err = fmt.Errorf("it is %q, not %s", got, pattern)
		}
		return err
	})
}

// see waits for the text of the visible elements that match, joined by "; ".
func (b *tab) see(selector, pattern string) {
	b.t.Helper()
	b.await(fmt.Sprintf(`[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).map(e => e.textContent.trim()).join("; ")`, selector), pattern)
}

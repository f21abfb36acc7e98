package web_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"regexp"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/aggregator"
	"github.com/hitring/hitring/integration_test/harness"
)

const markup = "<script>alert(1)</script>"

// The steps share one browser, which is slow to start, and each builds on the last.
func TestDashboard(t *testing.T) {
	t.Parallel()
	b := newTab(t)
	s := serve(t, "s3cret")

	t.Log("it asks for the token, and keeps it out of every URL")
	b.do(chromedp.Navigate(s.url), chromedp.SendKeys(chromedp.CSS("#token"), "wrong"+kb.Enter))
	b.see("#login-error", "That token is wrong.")
	b.do(chromedp.SendKeys(chromedp.CSS("#token"), s.token+kb.Enter))
	b.see("#status", "Live")
	b.await(`performance.getEntries().some(e => e.name.includes("s3cret")) || location.href.includes("s3cret")`, "false")
	b.see(".tile h2", "Last second; Last minute; Last hour")
	b.see("#no-keys", "No hits in this time.")

	t.Log("numbers move")
	s.hit(`{"key":"home","n":700}`)
	b.see(".figure", `\d+; 700; 700`)
	s.hit(fmt.Sprintf(`[{"key":%q,"n":30},{"key":"old","n":5,"time":%d}]`, markup, time.Now().Add(-20*time.Minute).Unix()))
	b.see(".figure", `0; 730; 735`)
	b.see("#summary", "730 hits · last 1m.*")

	t.Log("the picker changes the chart and the top keys, and a key is only text")
	b.do(chromedp.Click(chromedp.CSS(`#picker [data-id="1h"]`)))
	b.see("#summary", "735 hits · last 1h.*")
	b.see("#keys .label", regexp.QuoteMeta("home; "+markup+"; old"))
	b.await("document.scripts.length", "1")

	t.Log("the keyboard opens a key's chart and reads it, and keeps its place through a reordering")
	b.do(chromedp.Focus(chromedp.CSS("#keys a")), chromedp.KeyEvent(kb.Tab+kb.Enter))
	b.see("#subject", regexp.QuoteMeta(markup))
	b.see("#summary", "30 hits · last 1h.*")
	s.hit(`{"key":"old","n":40}`)
	b.see("#keys .count", "700; 45; 30")
	b.await("document.activeElement.title", regexp.QuoteMeta(markup))
	b.do(chromedp.Focus(chromedp.CSS("#chart")), chromedp.KeyEvent(kb.Home+kb.ArrowRight))
	b.see("#readout", `[\d:]+ · 0 hits`)
	b.do(chromedp.Click(chromedp.CSS("#all-keys")))
	b.see("#subject", "All keys")

	t.Log("it fits a phone")
	b.do(chromedp.EmulateViewport(340, 700))
	b.await("document.documentElement.scrollWidth <= innerWidth && innerWidth", "340")

	t.Log("a server that stops flushing casts doubt, until it is back")
	link := harness.NewProxy(t, s.redis.Addr())
	peer, err := aggregator.New(link.Client(), aggregator.Config{Name: "web", FlushInterval: 100 * time.Millisecond, Logger: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	t.Cleanup(func() { _ = peer.Close(context.Background()) }) // closed below, unless the test fails first
	b.see(".state", "live; live")
	link.Cut()
	b.see("#warning", "These numbers may be too low.*may be missing.")
	link.Restore()
	b.see("#status", "Live")
	require.NoError(t, peer.Close(t.Context()))

	t.Log("stopping Redis shows the warning over the last numbers, until it is back")
	s.redis.Kill()
	b.see("#warning", "These numbers are stale.*Redis is unavailable.*")
	b.see(".figure", `\d+; \d+; 775`)
	s.hit(`{"key":"home","n":100}`)
	s.redis.Start()
	b.see("#warning", "")
	b.see(".figure", `\d+; \d+; 875`)

	t.Log("so does a server that hangs")
	s.Freeze()
	b.see("#status", "Stale")

	t.Log("a counter of hours has its own tiles, and a link to a window that it lacks falls back")
	hourly := serve(t, "", "--resolution", "1h", "--retention", "2d")
	hourly.hit(`{"key":"home","n":3}`)
	b.do(chromedp.Navigate(hourly.url + "/#window=5m"))
	b.see(".tile h2", "Last hour; Last day; Last 2 days")
	b.see("#summary", "3 hits · last 2d.*")
	b.see("#counter", "")

	t.Log("with several counters it offers a choice, which its links keep")
	several := serve(t, "", "--name", "logins/eu")
	several.hit(`{"key":"home","n":3}`)
	several.send(several.request(http.MethodPost, "/v1/hits?counter=logins/eu", `{"key":"ann","n":8}`))
	b.do(chromedp.Navigate(several.url + "/#counter=gone"))
	b.see("#keys .label", "home")
	b.do(chromedp.Focus(chromedp.CSS("#counter")), chromedp.KeyEvent(kb.ArrowUp))
	b.see("#keys .label", "ann")
	b.do(chromedp.Click(chromedp.CSS(`#picker [data-id="1h"]`)))
	b.see("#summary", "8 hits · last 1h.*")
	b.await("document.title", "logins/eu · hitring")
	b.await("document.documentElement.scrollWidth <= innerWidth", "true")
}

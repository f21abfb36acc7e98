package web_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/hitring/hitring/integration_test/harness"
)

func TestDashboardHistory(t *testing.T) {
	t.Parallel()
	b, downloads := newTab(t), t.TempDir()
	s := serve(t, "s3cret", "--retention", "90d")
	zone, err := time.LoadLocation(browserZone)
	require.NoError(t, err)
	now := time.Now().In(zone)
	midnight := time.Date(now.Year(), now.Month(), now.Day()-10, 0, 0, 0, 0, zone)
	for key, at := range map[string]time.Duration{"t:before": -time.Minute, "t:" + markup: time.Minute, "=u&v #1": time.Hour, "t:after": 24 * time.Hour} {
		s.hit(fmt.Sprintf(`{"key":%q,"n":%d,"time":%d}`, key, len(key), midnight.Add(at).Unix()))
	}
	b.do(chromedp.Navigate(s.url), chromedp.SendKeys(chromedp.CSS("#token"), s.token+kb.Enter),
		chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
			_, err := chromedp.Call(ctx, browser.SetDownloadBehavior,
				browser.SetDownloadBehaviorParams{Behavior: browser.SetDownloadBehaviorBehaviorAllow, DownloadPath: downloads})
			return err
		}))

	t.Log("the windows reach the retention, and long ones are local days")
	b.see("#picker a", ".*; 7d; 30d; 90d")
	b.do(chromedp.Click(chromedp.CSS(`#picker [data-id="30d"]`)))
	b.see("#summary", "49 hits .* peak 34 per day")
	b.see("#unit", "hits per day, Asia/(Kolkata|Calcutta) time")
	b.await(`document.querySelectorAll("#chart rect").length`, "30")

	t.Log("one day runs from the viewer's midnight to the next")
	day := midnight.Format(time.DateOnly)
	b.do(chromedp.SetValue(chromedp.CSS("#first"), day), chromedp.SetValue(chromedp.CSS("#last"), day), chromedp.Click(chromedp.CSS("#days button")))
	b.see("#summary", "34 hits · "+midnight.Format("Jan 2, 2006")+" .*")
	b.do(chromedp.Focus(chromedp.CSS("#chart")), chromedp.KeyEvent(kb.Home))
	b.see("#readout", "00:00 · 27 hits")

	t.Log("the box charts a key or finds a prefix, as text")
	b.do(chromedp.SendKeys(chromedp.CSS("#text"), "=u&v #1"+kb.Enter))
	b.see("#subject", "=u&v #1")
	b.see("#summary", "7 hits .*")
	b.do(chromedp.SetValue(chromedp.CSS("#text"), "t:<script>"), chromedp.Click(chromedp.CSS(`#lookup [value="match"]`)))
	b.see("#match", "t:<script>")
	b.see("#keys .label", regexp.QuoteMeta("t:"+markup))
	b.await("document.scripts.length", "1")

	t.Log("the download has the keys of that view")
	b.do(chromedp.Click(chromedp.CSS("#download")))
	var file []byte
	harness.Await(t, "the file", func() (err error) {
		if file, err = os.ReadFile(filepath.Join(downloads, "web-"+day+"-to-"+day+".csv")); err == nil && len(file) == 0 {
			err = errors.New("it is empty")
		}
		return err
	})
	require.Equal(t, "key,count,key_base64\n\"t:"+markup+"\",27,\n", string(file))
	b.do(chromedp.Click(chromedp.CSS("#any-keys")))
	b.see("#keys .count", "27; 7")

	t.Log("it fits a phone, and has loaded nothing from elsewhere")
	b.do(chromedp.EmulateViewport(340, 700))
	b.await("document.documentElement.scrollWidth <= innerWidth && innerWidth", "340")
	b.await(`performance.getEntriesByType("resource").every(e => e.name.startsWith(location.origin))`, "true")

	t.Log("without Redis nothing is saved, and afterwards the page tells of the decisions made meanwhile")
	s.redis.Kill()
	b.do(chromedp.Click(chromedp.CSS("#download")))
	b.see("#download-error", "Nothing was saved: Redis is unavailable.*")
	require.Equal(t, http.StatusOK, s.send(s.post("/v1/allow", `{"key":"k","rules":"5/1m"}`)).status)
	s.redis.Start()
	b.see("#warning", ".*made 1 decision without Redis.*")

	t.Log("it warns of a Redis that evicts")
	evicting := serveOn(t, harness.Redis(t, "--maxmemory", "100mb", "--maxmemory-policy", "allkeys-lru"), "")
	b.do(chromedp.Navigate(evicting.url))
	b.see("#warning", "Redis needs attention.*evicts keys.*")
	b.see("#days", "")
}
